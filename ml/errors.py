class InputError(Exception):
    """Input that cannot be used. The message is for the user, and never quotes a note."""

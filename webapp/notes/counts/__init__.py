"""The counts that a lead's pages show, which a large project keeps so that no page has to count its notes."""

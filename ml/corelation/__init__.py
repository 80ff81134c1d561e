import os

# With notes of many lengths, oneDNN's caches would grow to gigabytes. It reads these when it is first used.
os.environ.setdefault("LRU_CACHE_CAPACITY", "16")
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "16")

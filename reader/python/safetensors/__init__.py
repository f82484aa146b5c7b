class SafetensorError(Exception):
    pass

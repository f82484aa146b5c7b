class ImageFile:
    """Only named in annotations: nothing is read by Pillow here."""

"""What a phone stores beside a picture: finding it in a source, and putting it into the JPEG that is restored."""

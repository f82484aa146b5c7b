"""A JPEG file's syntax (ITU-T T.81): from its bytes to coefficients and reconstruction data, and back."""

"""From decoded coefficients to a picture, and how good that picture is."""

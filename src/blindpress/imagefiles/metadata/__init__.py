"""What is kept beside the samples: the sealed record of each page, and the kinds of metadata that files carry."""

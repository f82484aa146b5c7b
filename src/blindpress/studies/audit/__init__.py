"""What a provider could see or estimate of the images of an owner, under each scheme."""

"""`tidy`: the policy's floors and readers, then its history, and then its budget."""

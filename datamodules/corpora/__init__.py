"""One file per corpus. Each only says where its files are and how to read them."""

"""What is trained. Importing a package here loads no torch; its modules may."""

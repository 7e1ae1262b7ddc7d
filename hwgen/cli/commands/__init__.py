"""Each module here adds its commands to the application."""

"""The HTTP server: its own API, and those of OpenAI and Perspective."""

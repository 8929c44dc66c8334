"""The demo, and the small web server and scripted model that it shares with the test lab."""

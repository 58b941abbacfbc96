"""From the phone's streams to words and views."""

"""The phone: actions, the ADB link, screen and audio streams, state and control."""

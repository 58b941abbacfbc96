"""The simulated phone: a world of apps on a clock, inside a shell that speaks the adbd side of ADB."""

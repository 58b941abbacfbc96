from oncue_device.actions import Key, Kind
KEY_CODES: dict[Key | Kind, int] = {
    Kind.HOME: 3,
    Kind.BACK: 4,
    Key.VOLUME_UP: 24,
    Key.VOLUME_DOWN: 25,
    Key.ENTER: 66,
    Key.MEDIA_NEXT: 87,
    Key.MEDIA_PLAY: 126,
    Key.MEDIA_PAUSE: 127,
}

"""Installed apps. Android tells the shell their packages, but not the names under their icons."""

import re
from collections.abc import Iterable

from oncue_device.link import Link

LAUNCHABLE = ("-a", "android.intent.action.MAIN", "-c", "android.intent.category.LAUNCHER")
# Well-known apps whose packages do not hold their names.
_ALIASES = {
    **{"gmail": "gm", "playstore": "vending", "messages": "messaging", "phone": "dialer", "wechat": "com.tencent.mm"},
    **{"clock": "deskclock clockpackage", "gallery": "gallery3d", "calculator": "calculator2 popupcalculator"},
    **{"camera": "googlecamera", "drive": "docs", "googlemaps": "maps", "googlephotos": "photos"},
    **{"tiktok": "musically", "facebook": "katana", "messenger": "orca", "x": "twitter"},
    "youtubemusic": "com.google.android.apps.youtube.music",
}
_COMMON_PARTS = {"com", "org", "net", "android", "app", "apps", "google", "mobile", "client", "main"}


def launchable(link: Link) -> dict[str, str]:
    """The activity that starts each package. Of several, the first is its main one."""
    listing = link.shell("cmd", "package", "query-activities", "--brief", *LAUNCHABLE)
    return {found[1]: found[0] for found in reversed([*re.finditer(r"([\w.]+)/[\w.$]+", listing)])}


def matching_apps(name: str, packages: Iterable[str]) -> list[str]:
    """By the whole package or its last part, and failing that by any other."""
    plain, packages = re.sub(r"[^\w.]", "", name).lower(), list(packages)
    names = {plain, *_ALIASES.get(plain, "").split()} - _COMMON_PARTS
    exact = [package for package in packages if names & {package.lower(), package.lower().rpartition(".")[2]}]
    return exact or [package for package in packages if names & set(package.lower().split("."))]


def find_app(name: str, packages: Iterable[str]) -> str | None:
    found = matching_apps(name, packages)
    return found[0] if len(found) == 1 else None

"""dumpsys text, in the shape that Android prints it."""

from oncue_tools.sim.apps import KEYBOARD_TOP
from oncue_tools.sim.device import Device
from oncue_tools.sim.faults import Fault
from oncue_tools.sim.world import MAX_VOLUME, World


def _keyboard(world: World) -> str:
    width, height = world.size
    return (
        "  Window #7 Window{18207b6 u0 InputMethod}:\n"
        f"    touchable region=SkRegion((0,{round(KEYBOARD_TOP * height)},{width},{height}))\n"
        f"    isVisible={str(world.has_keyboard).lower()}\n"
    )


def dumpsys(device: Device, service: str, section: str = "") -> str:
    world, faults, media = device.world, device.faults, device.world.media
    activity = f"{world.package}/{world.package}.MainActivity"
    match service, section:
        case "window", "windows":
            return (
                "WINDOW MANAGER WINDOWS (dumpsys window windows)\n"
                f"  Window #0 Window{{8764049 u0 {activity}}}:\n"
                "    mAttrs={(0,0)(fillxfill) ty=BASE_APPLICATION\n"
                f"      fl=LAYOUT_IN_SCREEN {'SECURE ' * (Fault.PROTECTED in faults)}HARDWARE_ACCELERATED}}\n"
                f"    isOnScreen=true\n    isVisible=true\n{_keyboard(world)}"
            )
        case "window", "InputMethod":
            return f"WINDOW MANAGER WINDOWS (dumpsys window windows)\n{_keyboard(world)}"
        case "window", _:
            focus = "NotificationShade" if device.covered else activity
            return (
                "WINDOW MANAGER DISPLAY CONTENTS (dumpsys window displays)\n  Display: mDisplayId=0\n"
                f"  mCurrentFocus=Window{{f5cfda0 u0 {focus}}}\n"
                f"  mFocusedApp=ActivityRecord{{88d4c5e u0 {world.package}/.MainActivity t8}}\n"
                f"    mShowingDream=false mDreamingLockscreen={str(device.covered).lower()}\n"
            )
        case "display", _:
            return f"  mViewports=[DisplayViewport{{type=INTERNAL, valid=true, orientation={world.rotation}}}]\n"
        case "media_session", _:
            header = "MEDIA SESSION SERVICE (dumpsys media_session)\n\n    package=com.android.server.telecom\n"
            header += "    active=false\n    state=null\n"
            if not media.started or Fault.NO_SESSION in faults:
                return header + "  Sessions Stack - have 0 sessions:\n"
            name, code = ("PLAYING", 3) if media.playing else ("PAUSED", 2)
            state = f"{name}({code})" if device.android >= 14 else code
            return (
                f"{header}  Sessions Stack - have 1 sessions:\n"
                "      ownerPid=4021, ownerUid=10150, userId=0\n"
                f"      package={world.media_owner.package}\n      active=true\n"
                f"      state=PlaybackState {{state={state}, position={round(media.position * 1000)}, "
                f"buffered position=0, speed={float(media.playing)}, updated=65749, actions=847, error=null}}\n"
            )
        case "audio", _:
            return (
                f"- STREAM_MUSIC:\n   Muted: false\n   Min: 0\n   Max: {MAX_VOLUME}\n"
                f"   Current: 2 (speaker): {world.volume}, 40000000 (default): 5\n   Devices: speaker\n\n"
                "  AudioPlaybackConfiguration piid:71 type:android.media.AudioTrack u/pid:10150/4021 "
                f"state:{'started' if media.playing else 'paused'} attr:AudioAttributes: usage=USAGE_MEDIA\n"
            )
        case "battery", _:
            return "Current Battery Service state:\n  USB powered: true\n  present: true\n  level: 81\n  scale: 100\n"
        case "power", _:
            return f"  mWakefulness={'Asleep' if Fault.SCREEN_OFF in faults else 'Awake'}\n"
    return f"Can't find service: {service}\n"

"""Writes the files that are derived from the source: `make generate`."""

from pathlib import Path

from generators import demo_scene, launch_arguments, reference, usd_plugin

ROOT = Path(__file__).resolve().parent.parent


def generated_files() -> dict[Path, str]:
    """What each derived file should hold."""
    folders = {
        "resource/usd_plugin": usd_plugin.files(),
        "resource/demo": demo_scene.files(),
        "config": launch_arguments.files(),
        "docs/reference": reference.files(),
    }
    return {ROOT / folder / name: text for folder, files in folders.items() for name, text in files.items()}

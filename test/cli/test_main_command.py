import pytest

from wpm_ros.cli import check, run
from wpm_ros.cli.main import COMMANDS, main


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help_even_with_no_ros(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert capsys.readouterr().out.startswith(f"usage: wpm {command}")


@pytest.mark.parametrize("command", ["check", "plot"])
@pytest.mark.parametrize("content", [None, b"", b"#usda 1.0\ndef Xform {", b"\x89PNG\r\n"])
def test_an_unusable_scene_gives_one_message_that_names_it(command, content, tmp_path, capsys):
    scene = tmp_path / "my scène.usda"
    if content is not None:
        scene.write_bytes(content)
    assert main([command, str(scene)]) == 1
    output = capsys.readouterr()
    assert not output.out and output.err.startswith(f"wpm: {scene}") and "Traceback" not in output.err


def test_ctrl_c_gives_no_traceback(monkeypatch, capsys):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(check, "run", interrupt)
    assert main(["check", "scene.usda"]) == 130
    assert capsys.readouterr().err == "wpm: interrupted\n"


def test_ros_arguments_pass_through_untouched(monkeypatch):
    seen = []
    monkeypatch.setattr(run, "run", seen.append)
    ros_args = ["--ros-args", "-p", "seed:=3", "--", "--ros-args", "-r", "__ns:=/a"]
    main(["run", "a.usda", "b.usda", *ros_args])
    assert (seen[0].scene, seen[0].ros_args) == (["a.usda", "b.usda"], ros_args)


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["check", "a.usda", "--ros-args", "-p", "a:=1"], "unrecognized arguments: --ros-args"),
        (["check", "a.usda", "rig.yaml"], "a rig goes after --rig"),
        (["plot", "a.usda", "-o", "a.usda"], "should end in one of .png"),
        (["plot", "a.usda", "-o", "no/such/a.png"], "there is no folder no/such"),
        (["plot", "a.usda", "--time", "nan"], "should be from 0"),
        (["demo", "--duration", "-1"], "should be from 0"),
    ],
)
def test_a_wrong_command_line_is_refused_before_any_work(words, reason, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(words)
    assert reason in capsys.readouterr().err

"""The XML reader: lines, xacro, and what it refuses."""

import pytest

from sdf_files import write
from wpm_ros.core.errors import SceneError
from wpm_ros.importing import xml_document
from wpm_ros.importing.finder import Finder
from wpm_ros.importing.xml_file import expanded_text, read_xml

ROBOT = '<robot xmlns:xacro="http://www.ros.org/wiki/xacro">\n{}\n</robot>'


def read(path, args=None, problems=None):
    return read_xml(path, Finder(path), args, problems)


def test_a_urdf_that_is_really_xacro_expands_and_each_element_keeps_its_own_line(tmp_path):
    write(tmp_path / "checkout/package.xml", "<package><name>rover</name></package>")
    macro = '<xacro:macro name="wheel" params="r">\n<link name="$(arg side)"><r>${2 * r}</r></link></xacro:macro>'
    parts = write(tmp_path / "checkout/parts.xacro", ROBOT.format(macro))
    body = '<xacro:arg name="side" default="left"/><xacro:include filename="$(find rover)/parts.xacro"/>'
    path = write(tmp_path / "checkout/rover.urdf", ROBOT.format(body + '<xacro:wheel r="0.25"/>'))
    problems = []
    link = read(path, {"side": "right", "sied": 1}, problems).find("link")
    assert (link.text("@name"), link.number("r", 0), link.source) == ("right", 0.5, (parts, 3))
    assert [problem.message for problem in problems] == ["has no xacro argument called sied"]
    assert '<link name="left"><r>0.5</r></link>' in expanded_text(path, Finder(path))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_encodings_and_windows_line_ends_read_alike(tmp_path, encoding):
    path = tmp_path / "a.sdf"
    path.write_bytes('<?xml version="1.0"?>\r\n<a>\r\n<b gz:x="é">\r\n 1\t2 </b></a>'.encode(encoding))
    b = read(path).find("b")
    assert (b.text("@gz:x"), b.numbers("", (0, 0)), b.source.line) == ("é", (1, 2), 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('\n\n<?xml version="1.0"?>\n<a>\n<b></a>', r"a.urdf:5: not valid XML: mismatched tag"),
        ("", "a.urdf:1: not valid XML"),
        ('<!DOCTYPE a [\n<!ENTITY x "xx">]><a>&x;</a>', "a.urdf:2: declares the entity x"),
        ("<a>" * 101, "a.urdf:1: elements are nested deeper than the limit of 100"),
        (
            ROBOT.format('<xacro:include filename="a.urdf"/>'),
            "a.urdf:2: xacro: includes form a cycle: a.urdf -> a.urdf",
        ),
        (ROBOT.format('<xacro:include filename="b.xacro"/>'), "a.urdf:2: xacro: cannot include .*b.xacro"),
        (ROBOT.format('<xacro:include filename="$(find gone)/b"/>'), "a.urdf:2: .*package gone. Searched /"),
        (ROBOT.format('<xacro:if value="1">\n<b c="${width}"/></xacro:if>'), "a.urdf:3: xacro: .*'width'"),
        (ROBOT.format('<xacro:macro name="m"><xacro:m/></xacro:macro><xacro:m/>'), "a.urdf:2: xacro: .*calls itself"),
    ],
)
def test_bad_files_are_refused_with_file_and_line(tmp_path, text, message):
    with pytest.raises(SceneError, match=message):
        read(write(tmp_path / "a.urdf", text))


def test_size_is_limited_and_so_is_what_macros_make(tmp_path, monkeypatch):
    with (tmp_path / "big.sdf").open("wb") as file:
        file.truncate(xml_document.MAX_FILE_BYTES + 1)
    with pytest.raises(SceneError, match="larger than the limit of 32 MiB"):
        read(tmp_path / "big.sdf")
    monkeypatch.setattr(xml_document, "MAX_ELEMENTS", 500)
    doubling = "".join(f'<xacro:macro name="m{n + 1}"><xacro:m{n}/><xacro:m{n}/></xacro:macro>' for n in range(40))
    text = ROBOT.format(f'<xacro:macro name="m0"><a/></xacro:macro>{doubling}<xacro:m40/>')
    with pytest.raises(SceneError, match="more elements than the limit of 500"):
        read(write(tmp_path / "a.xacro", text))


@pytest.mark.parametrize("text", ["1,5 2", "1", "1 nan", "1 inf", "1 2 3"])
def test_a_bad_number_names_its_element(tmp_path, text):
    root = read(write(tmp_path / "a.sdf", f"<a>\n<size>{text}</size></a>"))
    with pytest.raises(SceneError, match=f"a.sdf:2: <size>: must be 2 finite numbers, not '{text}'"):
        root.numbers("size", (0, 0))

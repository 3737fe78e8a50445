import pytest

from flattening import CENTIMETRES, HEADER, load, ops, problems, write

MOVING = f'def Cube "C" {{{ops(translate={1001: (0, 0, 0), 1025: (1, 0, 0)})}}}'
LINKS = f'def Xform "A" {{}}\ndef Xform "B" {{{ops(translate=(0, 0, 1))}}}\n'
BODIES = "rel physics:body0 = </A>\nrel physics:body1 = </B>\n"


def prim(type_name, *lines, metadata=""):
    return "\n".join([f'def {type_name} "P" ({metadata}) {{', *lines, "}\n"])


def applying(schema):
    return f'apiSchemas = ["{schema}"]'


def variants(selection):
    metadata = f'variantSets = "kind"; variants = {{\nstring kind = "{selection}"\n}}'
    return prim("Xform", 'variantSet "kind" = {\n"tall" {}\n}', metadata=metadata)


PROXY = 'def Cube "Proxy" {\nuniform token purpose = "proxy"\n}'
REPORTED = {
    "ops without an order": (prim("Cube", "double3 xformOp:translate = (1, 0, 0)"), "warning", "no xformOpOrder"),
    "a type in lower case": (prim("cube"), "error", "make it Cube"),
    "a mesh without a type": (prim("", "WEDGE"), "error", "make it Mesh"),
    "a procedural": (prim("GenerativeProcedural"), "warning", "bake it"),
    "a misspelt variant": (variants("tal"), "warning", "no variant 'tal'"),
    "no variant": (variants(""), "note", "no selection"),
    "a draw mode": (prim("Xform", 'uniform token model:drawMode = "cards"'), "note", "model:drawMode"),
    "render visibility": (prim("Xform", 'token renderVisibility = "invisible"'), "warning", "use visibility"),
    "only a proxy": (prim("Xform", PROXY, metadata='kind = "component"') + 'def Cube "C" {}', "warning", "see nothing"),
    "a stray over": ('over "P" {\nfloat omni:sensor:LidarWpm:farRangeM = 5\n}', "warning", "only an `over`"),
    "a graph": (prim("OmniGraph"), "note", "not run"),
    "a light": (prim("DomeLight") + f'def Camera "C" ({applying("NexusCameraAPI")}) {{}}', "note", "DomeLight"),
    "a zoom": (
        prim("Camera", "float focalLength.timeSamples = {0: 20, 1: 50,}", metadata=applying("NexusCameraAPI")),
        "warning",
        "focalLength is animated",
    ),
    "the moon": (prim("PhysicsScene", "float physics:gravityMagnitude = 1.62"), "warning", "(0, 0, -1.62)"),
    "a slope": (prim("PhysicsScene", "vector3f physics:gravityDirection = (3, 0, -4)"), "warning", "(5.89, 0, -7.85)"),
    "a throw": (
        prim("Cube", "vector3f physics:velocity = (1, 0, 0)", metadata=applying("PhysicsRigidBodyAPI")),
        "warning",
        "do not move it",
    ),
    "a drive": (
        prim("PhysicsRevoluteJoint", "float drive:angular:physics:targetVelocity = 90"),
        "warning",
        "target has no effect",
    ),
    "a grasp": (
        prim("PhysicsFixedJoint", "bool physics:jointEnabled.timeSamples = {0: 0, 1: 1,}"),
        "warning",
        "jointEnabled is animated",
    ),
    "a joint that would snap shut": (
        LINKS + prim("PhysicsFixedJoint", BODIES, "point3f physics:localPos0 = (0, 0, 0.75)"),
        "warning",
        "0.250 m and 0.0 degrees",
    ),
    "cloth": (prim("Mesh", "WEDGE", metadata=applying("PhysxParticleClothAPI")), "note", "not simulated"),
}


@pytest.mark.parametrize(("body", "severity", "words"), REPORTED.values(), ids=REPORTED)
def test_what_has_no_effect_is_reported_on_its_prim(body, severity, words):
    assert [path for path, message in problems(load(body), severity) if words in message] == ["/P"]


HARMLESS = {
    "a chosen variant": (variants("tall"), HEADER),
    "a proxy beside its model": (prim("Xform", PROXY, 'def Cube "C" {}', metadata='kind = "component"'), HEADER),
    "a stale over": ('over "P" {\ntoken visibility = "invisible"\n}', HEADER),
    "default gravity": (prim("PhysicsScene"), HEADER),
    "gravity in centimetres": (
        prim("PhysicsScene", "float physics:gravityMagnitude = 981", "vector3f physics:gravityDirection = (0, -1, 0)"),
        CENTIMETRES,
    ),
    "a closed joint": (LINKS + prim("PhysicsFixedJoint", BODIES, "point3f physics:localPos0 = (0, 0, 1)"), CENTIMETRES),
    "a late start with nothing to move": ('def Cube "C" {}', HEADER + "\nstartTimeCode = 1001"),
    "frames from one": (MOVING, HEADER + "\nstartTimeCode = 1"),
}


@pytest.mark.parametrize(("body", "header"), HARMLESS.values(), ids=HARMLESS)
def test_what_changes_no_reading_draws_no_warning(body, header):
    assert [problem for problem in load(body, header).problems if problem.severity != "note"] == []


def test_a_late_start_is_reported_with_advice_that_works(tmp_path):
    header = HEADER.replace("Second = 1", "Second = 24")
    shot = write(tmp_path / "shot.usda", MOVING, header + "\nstartTimeCode = 1001")
    for source in (shot, [write(tmp_path / "room.usda", "", header), shot]):
        [(_, message)] = problems(load(source), "warning")
        assert "41.71 s late" in message
        assert "(offset = -1001)" in message
    scene = load(write(tmp_path / "scene.usda", "", header + "\nsubLayers = [@./shot.usda@ (offset = -1001)]"))
    assert (scene.problems, scene.hierarchy.animations[0].times_ns.tolist()) == ((), [0, 10**9])


def test_a_loop_in_a_sublayer_is_reported(tmp_path):
    write(tmp_path / "loop.usda", MOVING, HEADER + '\nendTimeCode = 9\ncustomLayerData = {\nbool "wpm:loop" = true\n}')
    [(_, message)] = problems(
        load(write(tmp_path / "scene.usda", "", HEADER + "\nsubLayers = [@./loop.usda@]")), "warning"
    )
    assert "put it in the root layer" in message

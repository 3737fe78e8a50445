import numpy as np
import pytest

from flattening import assert_flattens_alike, load, names, ops, placed, problems, stage_of


@pytest.mark.parametrize("kind", ["Scope", ""])
def test_the_transform_of_a_scope_is_ignored_aloud(kind):
    scene = assert_flattens_alike(stage_of(f'def {kind} "S" {{ {ops(translate=(5, 0, 0))} def Mesh "M" {{WEDGE}}\n}}'))
    assert "make it an Xform" in problems(scene, "warning")[0][1]


def test_a_prim_of_unknown_type_moves_and_hides_its_children():
    body = f"""def Gadget "G" {{ {ops(translate=(5, 0, 0))}
        token visibility.timeSamples = {{0: "inherited", 1: "invisible",}}
        def Mesh "M" {{WEDGE}}
    }}"""
    scene = load(body)
    assert placed(scene).min((0, 1)).tolist() == [5, 0, 0]
    assert len(placed(scene, 1)) == 0


def test_a_matrix_written_the_wrong_way_round_is_reported():
    transposed = ((1, 0, 0, 5), (0, 1, 0, 0), (0, 0, 1, 0), (0, 0, 0, 1))
    ((prim, message),) = problems(load(f'def Cube "C" {{{ops(transform=transposed)}}}'), "warning")
    assert prim == "/C"
    assert "a translation belongs in the last row" in message


def test_a_hierarchy_may_be_deeper_than_the_python_stack():
    stage = stage_of("")
    stage.DefinePrim("/A" * 1100, "Cube")
    assert len(load(stage).instances.nodes) == 1


def test_proxies_and_guides_do_not_double_what_is_rendered():
    body = "".join(
        f'def Xform "{purpose}" {{\n uniform token purpose = "{purpose}"\n def Mesh "M" {{WEDGE}}\n}}\n'
        for purpose in ("render", "proxy", "guide", "default")
    )
    scene = assert_flattens_alike(stage_of(body))
    assert names(scene) == ["/render/M", "/default/M"]
    assert [prim for prim, _ in problems(scene, "note")] == ["/proxy/M", "/guide/M"]


def test_visibility_combines_down_the_hierarchy():
    stage = stage_of("""def Xform "A" {
        token visibility.timeSamples = {1: "inherited", 3: "invisible", 5: "inherited",}
        def Mesh "Blinks" {WEDGE
            token visibility.timeSamples = {0: "invisible", 2: "inherited", 4: "invisible", 6: "inherited",}
        }
        def Mesh "Hidden" {WEDGE
            token visibility = "invisible"
        }
    }""")
    scene = assert_flattens_alike(stage, np.arange(0, 7, 0.5))
    assert names(scene) == ["/A/Blinks"]
    assert scene.instances.visibility[0].flips_ns.tolist() == [2e9, 3e9, 6e9]

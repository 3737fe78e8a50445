import numpy as np
import pytest
import trimesh
from PIL import Image

from imported_scenes import TRIANGLE, bounds, collada, sdf_world, still_model, triangles, write
from wpm_ros import SceneError
from wpm_ros.engine.loading import load
from wpm_ros.importing.description import MeshFile
from wpm_ros.importing.meshes import reading
from wpm_ros.importing.meshes.files import MeshFiles

UPRIGHT = TRIANGLE[:, [0, 2, 1]] * (1, -1, 1)


def exported(file_type, **options):
    mesh = trimesh.Trimesh(TRIANGLE, [[0, 1, 2]], process=False, **options)
    if file_type == "gltf":
        return trimesh.exchange.gltf.export_gltf(mesh.scene(), embed_buffers=True)["model.gltf"]
    return mesh.export(file_type=file_type)


def in_world(mesh, extra=""):
    return sdf_world(mesh.parent / "a.world", still_model(f"<mesh><uri>{mesh.name}</uri>{extra}</mesh>"))


@pytest.mark.parametrize(
    ("name", "file_type", "expected"),
    [
        ("a.STL", "stl", TRIANGLE),
        ("a.stl", "stl_ascii", TRIANGLE),
        ("a.obj", "obj", TRIANGLE),
        ("a.ply", "ply", TRIANGLE),
        ("a.glb", "glb", UPRIGHT),
        ("a.gltf", "gltf", UPRIGHT),
    ],
)
def test_each_format_has_its_own_axes_and_stays_flat(tmp_path, name, file_type, expected):
    path = write(tmp_path / name, exported(file_type))
    assert triangles(path)[0] == pytest.approx(expected)
    assert load(path).problems == ()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("marked.obj", b"\xef\xbb\xbfv 0 0 0\r\nv 1 0 0\r\nv 0 2 3\r\nv 9 9 9\r\nf 1 2 3\r\n"),
        ("latin.obj", b"# W\xfcrfel\n" + exported("obj").encode()),
        ("padded.stl", exported("stl") + b"\n"),
        ("solid.stl", b"solid" + exported("stl")[5:]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_as_other_programs_save_it_reads_the_same(tmp_path, name, content):
    assert triangles(write(tmp_path / name, content))[0] == pytest.approx(TRIANGLE)


@pytest.mark.parametrize(
    ("up", "expected"), [("Z_UP", TRIANGLE), ("Y_UP", UPRIGHT), ("X_UP", TRIANGLE[:, [1, 2, 0]] * (-1, -1, 1))]
)
def test_a_dae_file_has_its_own_unit_and_up_axis(tmp_path, up, expected):
    assert triangles(write(tmp_path / "a.DAE", collada(0.01, up)))[0] == pytest.approx(expected / 100)


@pytest.mark.parametrize(
    ("name", "in_sdf", "in_urdf"), [("a.dae", TRIANGLE / 2, TRIANGLE / 2), ("a.glb", TRIANGLE, UPRIGHT)]
)
def test_inside_sdf_and_urdf_a_mesh_lies_as_gazebo_and_rviz_show_it(tmp_path, name, in_sdf, in_urdf):
    mesh = write(tmp_path / name, collada(0.5, "Y_UP") if name == "a.dae" else exported("glb"))
    link = f'<link name="l"><visual><geometry><mesh filename="{name}"/></geometry></visual></link>'
    assert triangles(in_world(mesh))[0] == pytest.approx(in_sdf)
    assert triangles(write(tmp_path / "a.urdf", f'<robot name="r">{link}</robot>'))[0] == pytest.approx(in_urdf)


def test_a_submesh_is_chosen_centred_and_scaled(tmp_path):
    mesh = write(tmp_path / "a.dae", collada(nodes={"near": "", "far": "<translate>10 0 0</translate>"}))
    assert bounds(in_world(mesh, "<submesh><name>far</name></submesh>")) == pytest.approx(
        np.array([[10, 0, 0], [11, 2, 3]])
    )
    centred = "<scale>2 1 1</scale><submesh><name>far</name><center>true</center></submesh>"
    assert bounds(in_world(mesh, centred)) == pytest.approx(np.array([[-1, -1, -1.5], [1, 1, 1.5]]))
    errors = [each for each in load(in_world(mesh, "<submesh><name>x</name></submesh>")).problems if each.layer]
    assert any("no submesh x; among those it has are near, far" in each.message for each in errors)


def test_an_obj_files_objects_are_submeshes_with_their_materials(tmp_path):
    write(tmp_path / "a.mtl", "newmtl red\nKd 1 0 0\nd 0.5\nnewmtl wood\nmap_Kd wood.png\n")
    Image.new("RGB", (1, 1)).save(tmp_path / "wood.png")
    points = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nvt 0 0\nvt 1 0\nvt 0 1\n"
    faces = "o one\nusemtl red\nf 1/1 2/2 3/3\no two\nusemtl wood\nf 1/1 2/2 4/3\n"
    path = write(tmp_path / "a.obj", f"mtllib a.mtl\n{points}{faces}")
    (one,), (two,) = (MeshFiles([]).read(MeshFile(path, submesh=name)) for name in ("one", "two"))
    assert (one.material.color, one.material.opacity, one.material.texture) == ((1, 0, 0), 0.5, None)
    assert two.material.texture == tmp_path / "wood.png" and two.points[two.faces][0, 2].tolist() == [0, 0, 1]


def test_a_texture_inside_a_glb_gets_a_file(tmp_path):
    visual = trimesh.visual.TextureVisuals([[0, 0], [1, 0], [0, 1]], image=Image.new("RGB", (2, 2), (9, 8, 7)))
    (part,) = MeshFiles([]).read(MeshFile(write(tmp_path / "a.glb", exported("glb", visual=visual))))
    assert Image.open(part.material.texture).getpixel((0, 0))[:3] == (9, 8, 7)
    assert part.uvs.tolist() == [[0, 0], [1, 0], [0, 1]]


def test_a_mirrored_node_still_faces_outwards(tmp_path):
    (corners,) = triangles(write(tmp_path / "a.dae", collada(nodes={"a": "<scale>1 1 -1</scale>"})))
    assert np.cross(corners[1] - corners[0], corners[2] - corners[0]) == pytest.approx([0, -3, -2])


def test_a_missing_texture_is_a_warning_and_a_flawed_material_loses_no_geometry(tmp_path):
    (problem,) = load(write(tmp_path / "a.dae", collada(image="gone.png"))).problems
    assert problem.severity == "warning" and "gone.png" in problem.message
    assert len(triangles(write(tmp_path / "b.dae", collada(target="#gone")))) == 1


DAMAGED = {
    "empty.stl": (b"", "cut short"),
    "points.obj": ("v 0 0 0\n", "no triangles"),
    "short_text.stl": (exported("stl_ascii") + exported("stl_ascii")[:60], "cut short"),
    "short_text.ply": (trimesh.creation.box().export(file_type="ply", encoding="ascii")[:-16], "promises 12 faces"),
    "loop.dae": (collada().replace('name="a">', 'id="a"><instance_node url="#a"/>'), "100,000 nodes"),
    "short.stl": (exported("stl")[:-9], "cut short"),
    "short.ply": (exported("ply")[:-9], "cannot be read as PLY"),
    "short.glb": (exported("glb")[:-9], "cannot be read as GLB"),
    "short.dae": (collada()[:900], "cannot be read as DAE.*line"),
    "index.dae": (collada().replace("0 1 2</p>", "0 1 7</p>"), "shape cannot be read"),
    "entity.dae": ('<!DOCTYPE a [<!ENTITY a "a">]>' + collada(), "entities"),
    "index.obj": ("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 9\n", "cannot be read as OBJ|does not exist"),
    "nan.obj": ("v 0 0 nan\nv 1 0 0\nv 0 1 0\nf 1 2 3\n", "not finite"),
    "draco.gltf": ('{"extensionsRequired": ["KHR_draco_mesh_compression"]}', "compressed"),
    "pointer.stl": ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
}


@pytest.mark.parametrize("name", DAMAGED)
def test_a_damaged_mesh_is_refused_by_name(tmp_path, name):
    content, cause = DAMAGED[name]
    with pytest.raises(SceneError, match=f"{name}: .*({cause})"):
        load(write(tmp_path / name, content))


def test_an_oversized_mesh_is_refused(tmp_path):
    with (tmp_path / "a.stl").open("wb") as file:
        file.truncate(reading.MOST_BYTES + 1)
    with pytest.raises(SceneError, match="limit of 512 MiB"):
        load(tmp_path / "a.stl")


def test_a_damaged_mesh_in_a_world_is_an_error_at_its_line_and_the_rest_loads(tmp_path):
    write(tmp_path / "a.stl", b"")
    models = still_model("<mesh><uri>a.stl</uri></mesh>") + still_model("<box><size>1 1 1</size></box>", name="box")
    loaded = load(sdf_world(tmp_path / "a.world", models))
    (problem,) = loaded.problems
    assert problem.severity == "error" and problem.layer.endswith("a.world:3") and "a.stl" in problem.message
    assert len(loaded.scene.instances.meshes) == 1


@pytest.mark.parametrize("depth", [np.uint8, np.uint16])
def test_a_height_map_has_its_top_row_to_the_north(tmp_path, depth):
    Image.fromarray(np.array([[0, 0, 200], [0, 0, 0], [100, 0, 0]], depth)).save(tmp_path / "a.png")
    terrain = still_model("<heightmap><uri>a.png</uri><size>4 6 2</size></heightmap>")
    corners = triangles(sdf_world(tmp_path / "a.world", terrain)).reshape(-1, 3)
    assert np.unique(corners[corners[:, 2] > 0], axis=0) == pytest.approx(np.array([[-2, -3, 1], [2, 3, 2]]))

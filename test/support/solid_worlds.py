"""Small worlds with solid bases in them, which carry only an IMU."""

from wpm_ros import Simulation

HEADER = '#usda 1.0\n(\n    metersPerUnit = 1\n    upAxis = "Z"\n)\n'
ROUND = "double wpm:body:radius = 0.12\n double wpm:body:height = 0.3"
SQUARE = """float[] wpm:body:footprint = [0.2, 0.15, -0.2, 0.15, -0.2, -0.15, 0.2, -0.15]
    double wpm:body:height = 0.3"""
BASE = "/World/base"
IMU = "/World/base/imu"


def place(xyz, turn=(0, 0, 0), scale=(1, 1, 1)):
    return f"""double3 xformOp:translate = {tuple(xyz)}
        float3 xformOp:rotateXYZ = {tuple(turn)}
        float3 xformOp:scale = {tuple(scale)}
        uniform token[] xformOpOrder = ["xformOp:translate", "xformOp:rotateXYZ", "xformOp:scale"]"""


def mesh(name, points, faces, more="", schemas=()):
    return f"""def Mesh "{name}" (apiSchemas = {list(schemas)}) {{
        point3f[] points = {[tuple(point) for point in points]}
        int[] faceVertexCounts = {[len(face) for face in faces]}
        int[] faceVertexIndices = {[index for face in faces for index in face]}
        {more}
    }}\n"""


def sheet(name, *corners, **options):
    return mesh(name, corners, [(0, 1, 2, 3)], **options)


def floor(from_x=-20, to_x=20, z=0, name="floor"):
    return sheet(name, (from_x, -20, z), (to_x, -20, z), (to_x, 20, z), (from_x, 20, z))


def wall(x, bottom=0, top=2, from_y=-5, to_y=5, name="wall", **options):
    return sheet(name, (x, from_y, bottom), (x, to_y, bottom), (x, to_y, top), (x, from_y, top), **options)


def box(name, xyz, size, turn=(0, 0, 0), more="", schemas=()):
    return f"""def Cube "{name}" (apiSchemas = {list(schemas)}) {{
        double size = 1
        {place(xyz, turn, size)}
        {more}
    }}\n"""


def base(xyz=(0, 0, 0), yaw_deg=0, shape=ROUND, name="base", more=""):
    return f"""def Xform "{name}" {{
        string wpm:body:cmd_vel_topic = "{name}/cmd_vel"
        {shape}
        {place(xyz, (0, 0, yaw_deg))}
        def Sphere "imu" (prepend apiSchemas = ["NexusImuAPI"]) {{
            double radius = 0.01
            float nexus:rate = 100
            bool wpm:free_mount = true
            float nexus:accNoise = 0
            float nexus:gyroNoise = 0
        }}
        {more}
    }}\n"""


def write_world(folder, *prims, offset=(0, 0, 0)):
    path = folder / "solid.usda"
    path.write_text(f'{HEADER}def Xform "World" {{\n{place(offset)}\n{"".join(prims)}}}\n')
    return path


def simulate(folder, *prims, offset=(0, 0, 0), **options):
    return Simulation(write_world(folder, *prims, offset=offset), device="cpu", strict=True, **options)

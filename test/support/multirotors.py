"""Two multirotors of our own as Nexus vehicle files, a field to fly them in, and places to await autopilots."""

import math
import os
from dataclasses import dataclass
from itertools import count

GRAVITY = 9.81
ORIGIN = (47.4, 8.55, 420.0)
FIELD_NED_GAUSS = (0.21, 0.02, 0.43)
HEADER = '#usda 1.0\n(\n defaultPrim = "{}"\n metersPerUnit = 1\n upAxis = "Z"\n)\n'
_GROUND = """def Mesh "Ground" {
    point3f[] points = [(-200, -200, 0), (200, -200, 0), (200, 200, 0), (-200, 200, 0)]
    int[] faceVertexCounts = [4]
    int[] faceVertexIndices = [0, 1, 2, 3]
}"""
_addresses = count(1)


def own_address():
    """A loopback address that no other test has, in this process or in any other, so that its ports are all free."""
    pid = os.getpid()
    return f"127.{1 + pid // 256 % 254}.{pid % 256}.{next(_addresses) % 254 + 1}"


def field(folder, more="", ground=_GROUND):
    north, east, down = FIELD_NED_GAUSS
    path = folder / "field.usda"
    path.write_text(f"""{HEADER.format("World")}def Xform "World" {{
    def PhysicsScene "Physics" (apiSchemas = ["NexusSceneAPI"]) {{
        double3 nexus:geodeticOrigin = {ORIGIN}
        float3 nexus:magneticField = {north, -east, -down}
    }}
    {ground}
    {more}
}}
""")
    return path


@dataclass(frozen=True)
class Multirotor:
    """Its rotors are on a circle. Rotor i is on channel i, and turns clockwise from above where i is even."""

    count: int
    arm: float
    body_kg: float
    body_moments: tuple
    rotor_kg: float
    rotor_moment: float
    ct: float
    cd: float
    aero_h: float
    aero_h_force: float
    kd: float
    stall: float
    effort: float
    speed_limit: float
    half_height: float = 0.1

    @property
    def kg(self):
        return self.body_kg + self.count * self.rotor_kg

    @property
    def k(self):
        return self.ct * (60 / math.tau) ** 2

    @property
    def hover_speed(self):
        return math.sqrt(self.kg * GRAVITY / self.count / self.k)

    @property
    def yaw_moment(self):
        return self.body_moments[2] + self.count * (self.rotor_kg * self.arm**2 + self.rotor_moment)

    @property
    def hubs(self):
        angles = (math.tau * (index + 0.5) / self.count for index in range(self.count))
        return [(self.arm * math.cos(angle), self.arm * math.sin(angle)) for angle in angles]

    def write(self, folder, name="Drone", root="", body="", *, px4=False, noise=0.0):
        """Writes the vehicle file. `root` and `body` are further text in those prims."""
        controller = 'def Scope "Controller" (apiSchemas = ["NexusPx4API_1"]) {}' if px4 else ""
        path = folder / f"{name}.usda"
        path.write_text(f"""{HEADER.format(name)}def Xform "{name}" {{
    {root}
    {controller}
    def Xform "body" (apiSchemas = ["PhysicsRigidBodyAPI", "PhysicsMassAPI", "PhysicsArticulationRootAPI"]) {{
        float physics:mass = {self.body_kg}
        float3 physics:diagonalInertia = {self.body_moments}
        def Cube "collider" (apiSchemas = ["PhysicsCollisionAPI"]) {{
            uniform token purpose = "guide"
            float3 xformOp:scale = {self.arm, self.arm, self.half_height}
            uniform token[] xformOpOrder = ["xformOp:scale"]
        }}
        def Sphere "imu" (apiSchemas = ["NexusImuAPI"]) {{
            float nexus:accNoise = {0.02 * noise}
            float nexus:gyroNoise = {0.002 * noise}
        }}
        def Sphere "mag" (apiSchemas = ["NexusMagAPI"]) {{
            float3 nexus:noise = {(0.002 * noise,) * 3}
            float nexus:rate = 50
        }}
        def Sphere "baro" (apiSchemas = ["NexusBaroAPI"]) {{
            float nexus:noise = {0.005 * noise}
            float nexus:rate = 30
        }}
        def Sphere "gps" (apiSchemas = ["NexusGpsAPI"]) {{
            float nexus:rate = 10
        }}
        {body}
        {"".join(map(self._rotor, range(self.count)))}
    }}
    def Scope "Physics" {{
        {"".join(self._motor(name, index) for index in range(self.count))}
    }}
}}
""")
        return path

    def _rotor(self, index):
        return f"""
        def Xform "rotor_{index}" (
            apiSchemas = ["PhysicsRigidBodyAPI", "PhysicsMassAPI", "NexusPropellerAPI", "NexusEscAPI"]
        ) {{
            float physics:mass = {self.rotor_kg}
            float3 physics:diagonalInertia = {self.rotor_moment / 2, self.rotor_moment / 2, self.rotor_moment}
            float nexus:ct = {self.ct}
            float nexus:cd = {self.cd}
            float nexus:aeroH = {self.aero_h}
            float nexus:aeroHforce = {self.aero_h_force}
            int nexus:channel = {index}
            double3 xformOp:translate = {*self.hubs[index], 0}
            float xformOp:rotateX = {180 * (index % 2)}
            uniform token[] xformOpOrder = ["xformOp:translate", "xformOp:rotateX"]
        }}"""

    def _motor(self, name, index):
        return f"""
        def PhysicsRevoluteJoint "rotor_{index}_joint" {{
            uniform token physics:axis = "Z"
            rel physics:body0 = </{name}/body>
            rel physics:body1 = </{name}/body/rotor_{index}>
        }}
        def NewtonActuator "rotor_{index}_motor" (apiSchemas = ["NewtonPIDControlAPI", "NewtonDCMotorClampingAPI"]) {{
            rel newton:targets = </{name}/Physics/rotor_{index}_joint>
            float newton:kd = {self.kd}
            float newton:saturationEffort = {self.stall}
            float newton:maxMotorEffort = {self.effort}
            float newton:velocityLimit = {self.speed_limit}
        }}"""


# At full throttle, the motors of the first are on their stall line, and those of the second at their greatest torque.
QUAD = Multirotor(4, 0.2, 0.9, (0.008, 0.008, 0.014), 0.02, 3e-5, 8e-8, 0.015, 0.004, 1e-4, 0.002, 0.9, 0.5, 1100)
HEXA = Multirotor(6, 0.6, 10.5, (0.5, 0.6, 0.9), 0.2, 3e-3, 3e-6, 0.04, 0.03, 1e-3, 0.03, 20, 1.3, 420, 0.25)

"""This stage has two copies of a skinned character. Replace SHARED with whether they are instances."""

from flattening import ops

JOINTS = 'uniform token[] joints = ["Hip", "Hip/Knee"]'
AT_ORIGIN = "((1,0,0,0), (0,1,0,0), (0,0,1,0), (0,0,0,1))"
RAISED = "((1,0,0,0), (0,1,0,0), (0,0,1,0), (0,0,1,1))"


def animation(name, bend):
    """Returns an animation that turns the knee to the quaternion `bend` and swells the blend shape in two seconds."""
    return f"""def SkelAnimation "{name}" {{
        {JOINTS}
        float3[] translations = [(0, 0, 0), (0, 0, 1)]
        half3[] scales = [(1, 1, 1), (1, 1, 1)]
        quatf[] rotations.timeSamples = {{0: [(1,0,0,0), (1,0,0,0)], 2: [(1,0,0,0), {bend}],}}
        uniform token[] blendShapes = ["unused", "bulge"]
        float[] blendShapeWeights.timeSamples = {{0: [1, 0], 2: [1, 1],}}
    }}\n"""


CHARACTER = f"""
{animation("Kick", (0.8, 0.6, 0, 0))}
{animation("Twist", (0.6, 0, 0.8, 0))}
class SkelRoot "Character" {{
    def Skeleton "Bones" {{ {ops(translate={0: (0, 0, 0), 2: (1, 0, 0)})}
        {JOINTS}
        uniform matrix4d[] bindTransforms = [{AT_ORIGIN}, {RAISED}]
        uniform matrix4d[] restTransforms = [{AT_ORIGIN}, {RAISED}]
    }}
    def Mesh "Leg" (apiSchemas = ["SkelBindingAPI"]) {{WEDGE {ops(translate=(0, 9, 0), rotateZ=40)}
        rel skel:skeleton = </Character/Bones>
        uniform token[] skel:joints = ["Hip/Knee", "Hip"]
        int[] primvars:skel:jointIndices = [1, 0, 1, 0, 1, 0, 1, 0] (interpolation = "vertex"; elementSize = 2)
        float[] primvars:skel:jointWeights = [1, 0, 1, 0, .5, .5, 0, 1] (interpolation = "vertex"; elementSize = 2)
        matrix4d primvars:skel:geomBindTransform = ((1,0,0,0), (0,0.5,0,0), (0,0,0.5,0), (0,0,0.2,1))
        uniform token[] skel:blendShapes = ["bulge"]
        rel skel:blendShapeTargets = </Character/Leg/Bulge>
        def BlendShape "Bulge" {{
            uniform vector3f[] offsets = [(0.3, 0, 0)]
            uniform int[] pointIndices = [1]
        }}
    }}
}}
def SkelRoot "A" (apiSchemas = ["SkelBindingAPI"]; references = </Character>; instanceable = SHARED) {{
    rel skel:animationSource = </Kick>
}}
def SkelRoot "B" (apiSchemas = ["SkelBindingAPI"]; references = </Character>; instanceable = SHARED) {{
    {ops(translate={0: (5, 0, 0), 2: (6, 0, 0)}, rotateZ=90)}
    rel skel:animationSource = </Twist>
}}
"""

from flattening import load

GLASS = 'def Material "Glass" {\ntoken omni:simready:nonvisual:base = "clear_glass"\n}\n'


def test_a_glass_capsule_has_two_faces_even_when_it_is_built_from_parts():
    # Only the first 16 proportions get a mesh of their own.
    heights = range(1, 20)
    body = "".join(
        f'def Capsule "C{h}" {{\ndouble height = {h}\nrel material:binding = </Glass>\n}}\n' for h in heights
    )
    [problem] = load(GLASS + body).problems
    assert "two faces" in problem.message
    assert problem.message.endswith("and 13 more)")

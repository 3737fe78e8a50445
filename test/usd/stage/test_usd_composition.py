from flattening import load, names, problems, write


def test_what_cannot_be_resolved_is_summarised_and_the_rest_loads(tmp_path, capfd):
    body = """def "A" (references = @./gone.usda@) {}
    def "B" (references = @./gone.usda@) {}
    def "Remote" (payload = @omniverse://server.invalid/rack.usd@) {}
    def "Looks" (references = @./wood.mtlx@</MaterialX>) {}
    def "Unwanted" (active = false; references = @./other.usda@) {}
    def Mesh "Here" {WEDGE}"""
    scene = load(write(tmp_path / "scene.usda", body))
    errors = dict(problems(scene, "error"))
    assert list(errors) == ["/A", "/Remote"]
    assert "gone.usda cannot be found or opened (also /B)" in errors["/A"]
    assert "omniverse://server.invalid/rack.usd" in errors["/Remote"]
    assert "Make a local copy" in errors["/Remote"]
    assert [prim for prim, _ in problems(scene, "warning")] == ["/Looks"]
    assert (names(scene), capfd.readouterr().err) == (["/Here"], "")

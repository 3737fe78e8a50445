from flattening import CENTIMETRES, load, ops, problems, write


def test_a_reference_in_other_units_is_reported_unless_it_is_converted(tmp_path):
    write(tmp_path / "asset.usda", 'def Xform "Asset" {\ndef Mesh "M" {WEDGE}\n}', CENTIMETRES)
    body = 'def "A" (references = @./asset.usda@</Asset>) {%s}'
    size, side = problems(load(write(tmp_path / "raw.usda", body % "")), "warning")
    assert "100 times too big" in size[1]
    assert "by 90 degrees about X" in side[1]
    assert not load(write(tmp_path / "converted.usda", body % ops(rotateX=90, scale=(0.01, 0.01, 0.01)))).problems

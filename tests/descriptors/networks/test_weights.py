"""Where the weights come from, and how a model file holds them."""

import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pinfast
from pinfast import cli
from pinfast.descriptors import NeuralPatches
from pinfast.descriptors._networks import _files, _network
from pinfast.encoding import ImageEncoder, MeanEncoder
from pinfast.model_file import ModelFileError, describe, fingerprint
from tests.categorizer.scenes import scenes
from tests.descriptors.networks.builders import categorizer, own_graph, transformer

onnx = pytest.importorskip("onnx")


@pytest.fixture
def altered(tiny, tmp_path):
    def copy(**settings):
        folder = shutil.copytree(tiny, tmp_path / "altered")
        config = folder / "config.json"
        config.write_text(json.dumps(json.loads(config.read_text()) | settings))
        return folder

    return copy


@pytest.fixture
def hub(tiny, monkeypatch):
    """A stand-in for the hub, which has the small network under any name, and notes the names."""
    names = set()

    def download(name, file):
        names.add(name)
        return str(tiny / file)

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    return names


def forget():
    """As in a new process."""
    _files._read.cache_clear()
    _network._LIVING.clear()


def graphs_in(path):
    return [name for name in describe(path).tensors if name.endswith(".graph")]


def test_a_saved_model_holds_its_weights_once_and_needs_no_others(tmp_path, hub):
    images, y = scenes(12, seed=0)
    transformer(folder := tmp_path / "network")
    model, path = categorizer(folder), tmp_path / "model.pinfast"
    model.sources["blocks.0"].extractor.set_params(size=48)
    expected = model.fit(images, y).decision_function(images)
    transformer(folder, seed=1)
    assert model.save(path) == {}
    assert len(graphs_in(path)) == 1
    forget()
    assert_array_equal(pinfast.load(path).decision_function(images), expected)
    shutil.rmtree(folder)
    assert_array_equal(pinfast.load(path).decision_function(images), expected)
    assert not hub


def test_the_cache_notices_new_weights_and_a_warm_start_needs_none(tmp_path):
    images, y = scenes(12, seed=0)
    transformer(folder := tmp_path / "network")
    model = categorizer(folder).set_params(cache_dir=tmp_path / "cache").fit(images, y)
    transformer(folder, seed=1)
    expected = categorizer(folder).fit(images, y).decision_function(images)
    assert_array_equal(model.fit(images, y).decision_function(images), expected)
    shutil.rmtree(folder)
    model.set_params(warm_start=True).fit(images, y)
    assert_array_equal(model.decision_function(images), expected)


def test_a_loaded_network_and_a_new_one_are_the_same_object(own, tmp_path):
    pinfast.save(NeuralPatches(own).fit(), tmp_path / "extractor")
    forget()
    assert pinfast.load(tmp_path / "extractor").network_ is NeuralPatches(own).fit().network_


def test_the_fingerprint_follows_the_weights(tmp_path):
    def of_seed(seed):
        transformer(tmp_path, seed=seed)
        return fingerprint(NeuralPatches(tmp_path).fit())

    assert of_seed(0) == of_seed(0) != of_seed(1)


def test_naming_another_network_lets_go_of_the_first(own, tiny, photo):
    assert NeuralPatches(own).fit().set_params(model=tiny).extract(photo).width == 16


def test_a_model_of_format_1_keeps_the_weights_that_it_first_uses(tmp_path, photo):
    model = pinfast.load(Path(__file__).parents[2] / "fixtures/format-1/preset-neural.pinfast")
    model.predict([photo])
    model.save(tmp_path / "again")
    assert len(graphs_in(tmp_path / "again")) == 1


@pytest.mark.parametrize(
    "name", ["models/small", "small", "./timm/small", Path("timm/small"), "timm/small.onnx"]
)
def test_a_missing_folder_is_not_sought_on_the_hub(name, hub, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(OSError, match=r"there is no .*small.*hf://owner/name"):
        NeuralPatches(name).fit()
    assert not hub


def test_names_on_the_hub_and_relative_folders(tiny, hub, monkeypatch):
    monkeypatch.chdir(tiny.parent)
    names = ("hf://models/small", "timm/small", tiny.name)
    assert len({NeuralPatches(name).fit().network_ for name in names}) == 1
    assert hub == {"models/small", "timm/small"}
    forget()


def test_loading_and_info_need_no_extra_and_predicting_names_it(
    tiny, photo, tmp_path, monkeypatch, capsys
):
    categorizer(tiny).fit(*scenes(12, seed=0)).save(path := tmp_path / "model.pinfast")
    forget()
    for module in ("onnx", "onnxruntime", "huggingface_hub"):
        monkeypatch.setitem(sys.modules, module, None)
    assert cli.main(["info", str(path), "--format", "json"]) == 0
    assert "NeuralPatches" in capsys.readouterr().out
    model = pinfast.load(path)
    with pytest.raises(ModuleNotFoundError, match=r"^onnxruntime is missing.*\[neural\]'$"):
        model.predict([photo])


def test_code_beside_the_weights_is_not_run(tiny, altered, tmp_path):
    folder = altered(auto_map={"AutoModel": "own.Model", "AutoConfig": "own.Config"})
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    assert NeuralPatches(folder).fit().network_ is NeuralPatches(tiny).fit().network_
    assert not (tmp_path / "ran").exists()


def test_pickled_weights_are_not_read(altered):
    folder = altered()
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(OSError, match=r"cannot load the network.*model\.safetensors"):
        NeuralPatches(folder).fit()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model_type": "bert"}, "it is a 'bert', not one of dinov2"),
        ({"num_hidden_layers": 4}, "weights lack"),
        ({"hidden_act": "mish"}, "hidden_act is 'mish'"),
    ],
)
def test_a_bad_checkpoint_is_not_blamed_on_the_image(altered, photo, settings, message):
    with pytest.raises(OSError, match=message):
        NeuralPatches(altered(**settings)).extract(photo)


@pytest.mark.parametrize(
    ("shape", "message"),
    [("N, 32, 32, 3", "1 x 3 x size x size"), ("1, 3, 32, 32", "size=224.*Expected: 32")],
)
def test_an_own_graph_that_takes_other_input_says_which(own, photo, shape, message, capfd):
    onnx.save(own_graph(shape=shape), own)
    with pytest.raises(OSError, match=message):
        NeuralPatches(own).extract(photo)
    assert capfd.readouterr() == ("", "")


def test_external_weights_are_brought_inside(own, photo, tmp_path):
    source = ImageEncoder(NeuralPatches(own), MeanEncoder())
    expected = source.fit_transform([photo])
    (folder := tmp_path / "export").mkdir()
    onnx.save(own_graph(), folder / "net.onnx", save_as_external_data=True, location="weights")
    assert (folder / "weights").exists()
    source.set_params(extractor__model=folder / "net.onnx").fit([photo])
    pinfast.save(source, tmp_path / "source")
    shutil.rmtree(folder)
    forget()
    assert_array_equal(pinfast.load(tmp_path / "source").transform([photo]), expected)


def external(model):
    onnx.external_data_helper.set_external_data(model.graph.initializer[-1], "weights")
    model.graph.initializer[-1].ClearField("raw_data")


def external_in_a_branch(model):
    external(inner := own_graph())
    model.graph.node.append(onnx.helper.make_node("If", ["flat"], ["x"], then_branch=inner.graph))


def custom(model):
    model.graph.node[0].domain = "com.microsoft"


def unlisted(model):
    model.graph.node[0].op_type = "SimplifiedLayerNormalization"


def endless(model):
    model.graph.node[0].op_type = "Loop"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (external, "refers to another file"),
        (external_in_a_branch, "refers to another file"),
        (custom, "non-standard operator com.microsoft.Conv"),
        (unlisted, "non-standard operator Simplified"),
        (endless, "has a Loop"),
    ],
)
def test_a_graph_that_could_do_more_than_compute_is_refused(own, photo, tmp_path, change, message):
    change(model := own_graph())
    extractor = NeuralPatches(own).fit()
    graph = np.frombuffer(model.SerializeToString(), np.uint8)
    extractor.network_ = replace(extractor.network_, graph=graph)
    pinfast.save(extractor, tmp_path / "extractor")
    with pytest.raises(ModelFileError, match=message):
        pinfast.load(tmp_path / "extractor")
    with pytest.raises(OSError, match=message):
        extractor.extract(photo)


def test_a_file_that_is_no_graph_is_named(own):
    own.write_text("not a graph")
    with pytest.raises(OSError, match=r"cannot load the network .*own\.onnx"):
        NeuralPatches(own).fit()

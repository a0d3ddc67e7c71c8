import json
import logging
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry import trace
from prometheus_client.parser import text_string_to_metric_families

from spacy_bert_crf.tagging.job import tag_file
from tests import tiny
from tests.server.pipelines import wait_until

URL = "/v1/entities"
SECRET = "机密"


def post_texts(client, *texts, **options):
    return client.post(URL, json={"texts": texts}, **options)


def get_metric(client, name, **labels):
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return sum(s.value for s in samples if s.name == name and s.labels == labels)


def send_partial_request(client, content_length, body):
    connection = socket.create_connection(("127.0.0.1", client.base_url.port), timeout=60)
    head = f"POST {URL} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {content_length}\r\n\r\n"
    connection.sendall(head.encode() + body)
    return connection


def test_results_equal_the_output_of_tag(start_server, nlp, trained_path, tmp_path):
    texts = [row["text"] for row in tiny.generate_sentences(20, 3)]
    texts += ["", " \n", "𠮷\x00\u2028张三在北京。"]
    source = tiny.write_jsonl(tmp_path / "input.jsonl", [{"text": text} for text in texts])
    tag_file(str(trained_path), str(source), str(tmp_path / "output.jsonl"))
    expected = list(map(json.loads, (tmp_path / "output.jsonl").read_bytes().splitlines()))
    client = start_server(nlp)
    assert post_texts(client, *texts).json() == {"results": expected}
    assert any(result["ents"] for result in expected)
    assert post_texts(client).json() == {"results": []}


def test_nested_entities_have_code_point_offsets(start_server):
    (result,) = post_texts(start_server(), "𠮷田在北京大学").json()["results"]
    assert [tuple(entity.values()) for entity in result["ents"]] == [
        (0, 2, "PER", "𠮷田", 0.95),
        (3, 7, "ORG", "北京大学", 0.9),
        (3, 5, "LOC", "北京", 0.4),
    ]


def test_invalid_bodies_name_the_field_and_never_the_text(start_server, caplog):
    caplog.set_level(logging.DEBUG, "uvicorn")
    client = start_server(max_text_count=2, max_text_length=5, max_body_bytes=300_000)
    cases = [
        (f'{{"texts": ["{SECRET}"', ["body"], "not valid JSON"),
        ("", ["body"], "not valid JSON"),
        (f'{{"texts": ["{SECRET}"]}}'.encode("gbk"), ["body"], "UTF-8"),
        ("[" * 200_000, ["body"], "JSON"),
        ("1" * 5000, ["body"], "digits"),
        (f'["{SECRET}"]', ["body"], "JSON object"),
        (f'{{"text": "{SECRET}"}}', ["body", "texts"], "required"),
        (f'{{"texts": "{SECRET}"}}', ["body", "texts"], "list"),
        (f'{{"texts": [], "{SECRET}": 1}}', ["body"], "other than"),
        (f'{{"texts": ["a", "{SECRET}\\ud800"]}}', ["body", "texts", 1], "surrogate"),
        (f'{{"texts": [], "{SECRET}\\udc00": 1}}', ["body"], "surrogate"),
        (f'{{"texts": [NaN, "{SECRET}"]}}', ["body", "texts", 0], "string"),
        (f'{{"texts": ["{SECRET}", "b", "c"]}}', ["body", "texts"], "at most 2"),
        (f'{{"texts": ["{SECRET * 3}"]}}', ["body", "texts", 0], "at most 5"),
    ]
    for body, location, message in cases:
        response = client.post(f"{URL}?{SECRET}", content=body)
        assert response.status_code == 422 and SECRET not in response.text
        error = response.json()["detail"][0]
        assert error["loc"] == location and message in error["msg"]
    assert get_metric(client, "ner_requests_total", status="422") == len(cases)
    assert "%E6%9C%BA" not in "".join(r.getMessage() for r in caplog.records if "uvicorn" in r.name)


def test_any_body_gets_200_or_422(start_server):
    client = start_server()
    strings = st.text(st.characters() | st.sampled_from("\ud800\udc00北京"))
    values = st.recursive(
        st.none() | st.floats() | strings,
        lambda inner: st.lists(inner) | st.dictionaries(st.just("texts") | strings, inner),
        max_leaves=4,
    )
    objects = values | st.fixed_dictionaries({"texts": st.lists(strings, max_size=3)})

    @settings(max_examples=80)
    @given(st.binary() | objects.map(json.dumps))
    def check_status(body):
        assert client.post(URL, content=body).status_code in (200, 422)

    check_status()


def test_oversize_and_stalled_bodies_are_refused(start_server):
    client = start_server(max_body_bytes=20, body_timeout=0.2)
    body = b'{"texts": []}'.ljust(20)
    for content in (body, iter([body[:5], body[5:]])):
        assert client.post(URL, content=content).status_code == 200
    for content in (body + b" ", iter([body, b" "])):
        response = client.post(URL, content=content)
        assert response.status_code == 413 and "20 bytes" in response.text
    for content_length, status in [(10**9, b"413"), (20, b"408")]:
        with send_partial_request(client, content_length, b"{") as connection:
            assert connection.recv(100).split()[1] == status


def test_full_queue_gives_503_while_inference_is_blocked(start_server, tagger):
    client = start_server(max_queued_requests=3)
    tagger.gate.clear()
    with ThreadPoolExecutor() as executor:
        futures = [executor.submit(post_texts, client, text) for text in "abc"]
        wait_until(lambda: get_metric(client, "ner_queued_requests") == 3)
        response, health = post_texts(client, "d"), client.get("/health")
        tagger.gate.set()
    assert (response.status_code, response.headers["retry-after"]) == (503, "1")
    assert health.json() == {"status": "ok"}
    assert [future.result().json()["results"][0]["text"] for future in futures] == list("abc")
    assert post_texts(client, "d").status_code == 200


def test_request_of_a_disconnected_client_is_dropped(start_server, tagger):
    client = start_server()
    tagger.gate.clear()
    with ThreadPoolExecutor() as executor:
        executor.submit(post_texts, client, "first")
        wait_until(lambda: tagger.is_blocked)
        body = b'{"texts": ["dropped"]}'
        with send_partial_request(client, len(body), body):
            wait_until(lambda: get_metric(client, "ner_queued_requests") == 2)
        wait_until(lambda: get_metric(client, "ner_requests_total", status="499") == 1)
        tagger.gate.set()
    post_texts(client, "last")
    assert tagger.texts[-2:] == ["first", "last"]


def test_pipeline_errors_reach_neither_logs_nor_metrics(start_server, caplog):
    client = start_server()
    failed, succeeded = post_texts(client, f"!{SECRET}", "北京").json()["results"]
    assert "ValueError" in failed["error"] and succeeded["ents"]
    assert post_texts(client, f"!!{SECRET}").status_code == 500
    assert post_texts(client, "北京").status_code == 200
    assert "MemoryError" in caplog.text
    assert SECRET not in caplog.text + client.get("/metrics").text


@pytest.mark.parametrize(
    ("api_key", "cases"),
    [
        (
            None,
            [
                ({"Host": "localhost:8000", "Origin": "http://localhost:8000"}, 200),
                ({"Host": "[::1]:8000"}, 200),
                ({"Host": "site.example", "Origin": "http://site.example"}, 403),
                ({"Host": "127.0.0.1.site.example"}, 403),
                ({"Host": "["}, 403),
                ({"Origin": "http://site.example", "Content-Type": "text/plain"}, 403),
                ({"Origin": "null"}, 403),
            ],
        ),
        (
            "key",
            [
                ({"Authorization": "bearer key", "Host": "site.example"}, 200),
                ({}, 401),
                ({"Authorization": "Bearer ke"}, 401),
                ({"Authorization": "Basic key"}, 401),
                ({"Authorization": "Bearer 密".encode()}, 401),
            ],
        ),
    ],
)
def test_access_control(start_server, api_key, cases):
    client = start_server(api_key=api_key)
    for headers, status in cases:
        assert post_texts(client, "a", headers=headers).status_code == status
        assert client.get("/metrics", headers=headers).status_code == status
    assert {client.get(path).status_code for path in ("/health", "/", "/docs")} == {200}
    components = client.get("/openapi.json").json()["components"]
    assert ("securitySchemes" in components) == bool(api_key)


def test_opentelemetry_is_not_used(start_server, monkeypatch):
    class RecordingProvider(trace.TracerProvider):
        def get_tracer(self, *arguments, **options):
            calls.append(arguments)
            return trace.NoOpTracer()

    calls = []
    monkeypatch.setattr(trace, "get_tracer_provider", RecordingProvider)
    # With this setting honored, FastAPI would fail to start on the invalid endpoint.
    monkeypatch.setenv("FASTAPI_OTEL_AUTO_CONFIGURE", "true")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "invalid")
    assert post_texts(start_server(), "a").status_code == 200
    assert not calls

"""The page, `/docs` and the evaluation report in headless Chromium."""

import json
import shutil
from types import SimpleNamespace

import pytest

from spacy_bert_crf.evaluation.metrics import measure
from spacy_bert_crf.evaluation.predictions import Predictions
from spacy_bert_crf.evaluation.report import render_report
from tests.evaluation.cases import make_sentence

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect
expect.set_options(timeout=60_000)
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on PATH")
MARKUP = "<img src=x onerror=alert(1)></textarea>&amp;"


@pytest.fixture(scope="module")
def browser():
    flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


@pytest.fixture
def page(browser):
    """A phone-sized page. A script error, CSP violation or external request fails the test."""
    page = browser.new_page(locale="zh-CN", viewport={"width": 360, "height": 740})
    errors, messages, urls = [], [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: messages.append(message.text))
    page.on("request", lambda request: urls.append(request.url))
    yield page
    page.close()
    assert not errors and "Content Security Policy" not in "".join(messages)
    assert all(url.startswith(("http://127.0.0.1:", "data:")) for url in urls)


def get_bracketed_text(locator):
    """Return the content of `locator` with each <mark> as `[text/caption]`."""
    return locator.evaluate(
        """function formatNode(node) {
          if (node.nodeType === Node.TEXT_NODE) return node.data;
          const content = [...node.childNodes].map(formatNode).join("");
          return {MARK: `[${content}]`, SMALL: `/${content}`}[node.tagName] ?? content;
        }"""
    )


def test_highlighting_and_filters(start_server, page):
    response = page.goto(str(start_server().base_url))
    assert "unsafe" not in response.headers["content-security-policy"]
    text = f"😀𠮷田在北京大学生活\n{MARKUP}"
    page.get_by_label("文本").fill(text)
    page.get_by_role("button", name="识别实体").click()
    expect(page.get_by_role("status").first).to_have_text("共 4 个实体，显示 4 个")
    highlighted = page.locator("#highlighted")
    # 北京 is inside 北京大学, which 大学生 crosses.
    assert get_bracketed_text(highlighted) == (
        f"😀[𠮷田/PER 0.95]在[[北京/LOC 0.40][大学]/ORG 0.90][生/<b>ROLE</b> 0.60]活\n{MARKUP}"
    )
    assert page.locator("img, b").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    page.get_by_role("button", name="English").click()
    page.get_by_role("slider").fill("0.7")
    page.get_by_role("checkbox", name="PER").uncheck()
    expect(page.locator("#status")).to_have_text("Entities shown: 1 of 4")
    assert get_bracketed_text(highlighted) == f"😀𠮷田在[北京大学/ORG 0.90]生活\n{MARKUP}"
    result = json.loads(page.locator("#json").text_content())
    assert result["text"] == text and [entity["start"] for entity in result["ents"]] == [4]


def test_api_key_errors_and_docs(start_server, page):
    url = str(start_server(api_key="key", max_text_length=5).base_url)
    page.goto(url)
    page.get_by_role("button", name="示例").click()
    expect(page.get_by_role("alert")).to_contain_text("密钥缺失")
    page.get_by_label("API 密钥").fill("key")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("at most 5 characters")
    page.get_by_label("文本").fill("北京")
    page.keyboard.press("Control+Enter")
    expect(page.locator("mark")).to_have_text("北京LOC 0.40")
    page.get_by_role("link", name="接口文档").click()
    expect(page.get_by_text("/v1/entities").first).to_be_visible()
    expect(page.get_by_role("button", name="Authorize").first).to_be_visible()


def test_report_shows_nested_entities(page):
    gold = [(1, 5, "ORG"), (1, 3, "LOC")]
    case = make_sentence(f"𠮷北京大学{MARKUP}", gold, [gold[0], (1, 2, "LOC")], confidence=[1, 0.5])
    nlp = SimpleNamespace(lang="zh", pipeline=[], meta={})
    page.set_content(render_report(nlp, [case], measure(Predictions([case], 1.0)), title="title"))
    assert list(map(get_bracketed_text, page.locator("article .text").all())) == [
        f"𠮷[[北京/LOC]大学/ORG]{MARKUP}",
        f"𠮷[[北/LOC 0.50]京大学/ORG 1.00]{MARKUP}",
    ]
    assert page.locator("mark.error").count() == 2
    page.locator("#label").select_option("ORG")
    expect(page.locator("#count")).to_have_text("0 of 1 sentences")

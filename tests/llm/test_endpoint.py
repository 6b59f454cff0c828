import json

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.exceptions import ModelAuthenticationError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_openai import AzureChatOpenAI, ChatOpenAI
from langsmith.utils import get_env_var, tracing_is_enabled
from pydantic import SecretStr

from featloom.tools.errors import EndpointError, InputError
from featloom.tools.llm import models
from featloom.tools.llm.endpoint import connect
from featloom.tools.settings import Settings
from support.sending import SCHEMA, answered, echo, failures, numbered, on_row, until
from support.server import Failure, LoopbackServer

KEY = "a-key-for-tests-only"


class Plain(BaseChatModel):
    """Another provider's model, with no structured output and no usage."""

    model: str = "plain-1"
    temperature: float = 0
    api_key: SecretStr = SecretStr(KEY)
    max_tokens: int | None = None
    seen: list = []  # noqa: RUF012

    @property
    def _llm_type(self):
        return "plain"

    def _generate(self, messages, stop=None, run_manager=None, **options):
        self.seen.append({"max_tokens": self.max_tokens, "traced": tracing_is_enabled()})
        return ChatResult(generations=[ChatGeneration(message=self.message(messages[-1].text, options))])

    def message(self, row, options):
        return AIMessage(json.dumps({"echo": row}))


class CallsTools(Plain):
    def bind_tools(self, tools, **options):
        return self.bind(tools=tools)

    def message(self, row, options):
        call = {"name": options["tools"][0]["title"], "args": {"echo": row}, "id": "1"}
        about = {"stop_reason": "max_tokens" if row == "row 1" else "tool_use"}
        usage = {"input_tokens": 7, "output_tokens": 3, "total_tokens": 10}
        return AIMessage("", tool_calls=[call], usage_metadata=usage, response_metadata=about)


class Listener(BaseCallbackHandler):
    def __init__(self):
        self.replies = []

    def on_llm_end(self, response, **context):
        self.replies.append(response)


def test_an_extraction_request_is_strict_unstored_and_free_of_reasoning(server, start):
    list(start()[0].send(numbered(1)))
    shared = {"type": "text", "text": "Echo the row as JSON.", "prompt_cache_breakpoint": {"mode": "explicit"}}
    assert server.requests == [
        {
            "model": "gpt-6-luna",
            "messages": [{"role": "system", "content": [shared]}, {"role": "user", "content": "row 0"}],
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "reply", "strict": True, "schema": SCHEMA},
            },
            "max_completion_tokens": 30,
            "temperature": 0,
            "reasoning_effort": "none",
            "prompt_cache_options": {"mode": "explicit"},
            "store": False,
        }
    ]


@pytest.mark.parametrize(("role", "effort"), [("extractor", "low"), ("architect", None)])
def test_a_model_that_must_reason_gets_room_for_it_and_no_temperature(server, start, role, effort):
    list(start("gpt-6.2-sol", role)[0].send(numbered(1)))
    (body,) = server.requests
    assert body.get("reasoning_effort") == effort and "temperature" not in body
    assert body["max_completion_tokens"] > 4000


@pytest.mark.parametrize(
    "lacks",
    [
        ["json_schema"],
        ["json_schema", "json_object"],
        ["system"],
        ["max_completion_tokens"],
        ["store", "reasoning_effort"],
    ],
)
def test_what_a_server_lacks_is_left_out_and_not_offered_again(server, start, lacks):
    server.model.lacks = lacks
    transport, _ = start("local", concurrency=4)
    assert answered(transport.send(numbered(8))) == list(range(8))
    server.requests.clear()
    list(transport.send(numbered(3)))
    assert len(server.requests) == 3
    body = server.requests[0]
    assert body["temperature"] == 0 and (body.get("max_completion_tokens") or body["max_tokens"]) == 30
    assert ("response_format" in body) == ("json_object" not in lacks)


def test_room_for_reasoning_stays_within_a_context_that_the_user_set(server, start):
    server.model.context = 2000
    transport, _ = start("gpt-5.4", "architect", context_tokens=2000)
    assert answered(transport.send(numbered(1, "Echo the row. " * 200))) == [0]
    assert server.requests[0]["max_completion_tokens"] > 500


def test_a_server_that_does_not_say_what_it_lacks_still_works(server, start):
    server.fault = lambda body: Failure(400, "Bad request.") if "response_format" in body else None
    assert answered(start("local")[0].send(numbered(5))) == list(range(5))


def test_a_server_that_ignores_the_limit_on_replies_gets_it_under_its_older_name(server, start):
    server.fault = lambda body: body.pop("max_completion_tokens", None) and None
    replies = list(start("local", concurrency=1)[0].send(numbered(2, max_tokens=3)))
    assert failures(replies) == {1: "cut_off"}


def test_one_oversized_schema_does_not_cost_the_others_theirs(server, start):
    transport, _ = start(concurrency=1)
    requests = numbered(3)
    vars(requests[1])["schema"] = SCHEMA | {"properties": {"echo": {"enum": list(range(1001))}}}
    assert failures(list(transport.send(requests))) == {1: "refused"}
    assert server.requests[-1]["response_format"]["type"] == "json_schema"


def test_the_openai_key_goes_to_no_other_server_and_each_role_has_its_own(server, start, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_ORG_ID", "our-organisation")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Gateway-Key: {KEY}")
    with LoopbackServer(echo) as other:
        for role in ("architect", "extractor"):
            list(start(role=role, extractor_url=other.url)[0].send(numbered(1)))
        monkeypatch.setenv("FEATLOOM_EXTRACTOR_API_KEY", "its-own")
        list(start(extractor_url=other.url)[0].send(numbered(1)))
    assert [headers["authorization"] for headers in server.headers] == [f"Bearer {KEY}"]
    assert KEY not in str(other.headers) and "our-organisation" not in str(other.headers)
    assert other.headers[-1]["authorization"] == "Bearer its-own"


@pytest.mark.parametrize("way", ["live", "batch"])
def test_openai_is_sent_nothing_without_a_key(server, start, monkeypatch, way):
    monkeypatch.setattr(models, "OPENAI_URL", server.url)
    transport, ledger = start(transport=way)
    with pytest.raises(EndpointError, match="Set OPENAI_API_KEY"):
        list(transport.send(numbered(2)))
    assert not server.raw and ledger.remaining()[0] == 10


def test_a_key_is_never_repeated_in_an_error_or_a_reply(server, start, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server.faults = [Failure(400, f"Not for {KEY}.", "content_filter")]
    (reply,) = start()[0].send(numbered(1))
    server.key = "another"
    _, message = until(EndpointError, start()[0].send(numbered(1)))
    assert "rejected the API key" in message and KEY not in message + reply.detail


@pytest.mark.parametrize("url", ["localhost:8000", "http://me:secret@127.0.0.1/v1", "http://127.0.0.1/v1?key=secret"])
def test_a_url_that_is_unusable_or_holds_a_secret_is_refused(url):
    with pytest.raises(InputError, match="extractor_url") as raised:
        connect("local", "extractor", Settings(extractor_url=url))
    assert "secret" not in str(raised.value)


def test_identity_follows_what_changes_answers_and_nothing_else(closed_port):
    def identity(model):
        return connect(model, "extractor", Settings()).identity

    def own(**options):
        return ChatOpenAI(**{"model": "local", "api_key": KEY, "base_url": closed_port} | options)

    assert identity("local") == identity(own()) == identity(own(temperature=0, timeout=3, base_url=closed_port + "/"))
    assert identity(Plain()) == identity(Plain(api_key="other", seen=[1]))
    changed = [own(), own(model="other"), own(temperature=1), own(seed=1), own(extra_body={"top_k": 5})]
    assert len({str(identity(model)) for model in [*changed, Plain(), Plain(temperature=1)]}) == 7
    endpoint = connect(own(base_url=closed_port.replace("//", f"//me:{KEY}@")), "extractor", Settings())
    assert endpoint.url == closed_port and KEY not in str(endpoint.identity)


@pytest.mark.parametrize("watched", [False, True])
def test_a_users_own_model_keeps_its_settings_but_not_its_hidden_retries(server, start, watched):
    listener = Listener()
    options = {"temperature": 0.3, "stop": ["END"], "max_retries": 5, "streaming": True}
    model = ChatOpenAI(model="gpt-6-luna", api_key=KEY, callbacks=[listener] if watched else None, **options)
    before = dict(vars(model))
    transport, ledger = start(model, concurrency=1)
    server.fault = lambda body: on_row(1, "cut_off")(body) or on_row(2, "refusal")(body)
    replies = list(transport.send(numbered(3)))
    assert answered(replies) == [0] and failures(replies) == {1: "cut_off", 2: "refused"}
    assert server.requests[-1]["temperature"] == 0.3 and "stop" not in server.requests[-1]
    assert server.requests[-1]["messages"][0]["content"][0]["prompt_cache_breakpoint"]
    assert len(listener.replies) == 3 * watched and ledger.cost().input_tokens == server.totals["input_tokens"]

    server.requests.clear()
    server.fault = lambda body: "quota"
    until(EndpointError, transport.send(numbered(1)))
    assert len(server.requests) == 1
    assert vars(model) == before and model.root_client.max_retries == 5


@pytest.mark.parametrize("way", ["live", "batch"])
def test_azure_works_and_its_content_filter_is_a_refusal(server, start, monkeypatch, way):
    monkeypatch.delenv("OPENAI_BASE_URL")
    server.key, server.model.models, server.fault = KEY, ["ours"], on_row(1, "content_filter")
    where = {"azure_endpoint": server.origin, "azure_deployment": "ours", "api_version": "2026-01-01"}
    transport, ledger = start(AzureChatOpenAI(model="gpt-6-luna", api_key=KEY, **where), transport=way, batch_wait=60)
    replies = list(transport.send(numbered(3)))
    assert answered(replies) == [0, 2] and failures(replies) == {1: "refused"}
    assert ledger.cost().usd > 0


def test_a_model_set_to_the_responses_api_works_or_the_error_names_that_api(server, start):
    transport, ledger = start(ChatOpenAI(model="gpt-6-luna", api_key=KEY, use_responses_api=True))
    assert "lacks the Responses API" in until(EndpointError, transport.send(numbered(1)))[1]

    def respond(method, target, headers, content):
        body = json.loads(content)
        assert (body["store"], body["max_output_tokens"]) == (False, 4030)
        row = body["input"][-1]["content"]
        whole = row == "row 0"
        text = {"type": "output_text", "text": json.dumps({"echo": row})[: None if whole else 5], "annotations": []}
        return {
            "id": "resp_1",
            "model": "gpt-6-luna",
            "status": "completed" if whole else "incomplete",
            "incomplete_details": None if whole else {"reason": "max_output_tokens"},
            "output": [{"type": "message", "id": "msg_1", "role": "assistant", "content": [text]}],
            "usage": {"input_tokens": 7, "output_tokens": 3, "total_tokens": 10},
        }

    server.respond = respond
    replies = list(transport.send(numbered(2)))
    assert answered(replies) == [0] and failures(replies) == {1: "cut_off"}
    assert ledger.cost().input_tokens == 14


def test_any_chat_model_works_without_structured_output_or_usage(start):
    model = Plain()
    transport, ledger = start(model)
    assert answered(transport.send(numbered(3))) == [0, 1, 2]
    assert ledger.cost().unpriced_tokens > 0
    assert model.seen[0]["max_tokens"] == 30 and model.max_tokens is None


def test_any_chat_model_works_through_its_own_structured_output(start):
    transport, ledger = start(CallsTools())
    replies = list(transport.send(numbered(3)))
    assert answered(replies) == [0, 2] and failures(replies) == {1: "cut_off"}
    assert ledger.cost().unpriced_tokens == 30


@pytest.mark.parametrize(
    ("error", "cause"), [(ModelAuthenticationError(KEY), "rejected the API key"), (KeyError(KEY), "KeyError")]
)
def test_another_providers_errors_stop_the_run_plainly(start, error, cause):
    class Broken(Plain):
        def message(self, row, options):
            raise error

    _, message = until(EndpointError, start(Broken())[0].send(numbered(2)))
    assert cause in message and KEY not in message


def test_only_chat_completions_can_be_queued(start):
    with pytest.raises(InputError, match="Send the requests of this Plain live"):
        start(Plain(), transport="batch")


def test_the_environment_alone_does_not_switch_tracing_on(start, monkeypatch, closed_port, request):
    monkeypatch.setenv("LANGSMITH_ENDPOINT", closed_port)
    monkeypatch.setenv("LANGSMITH_TRACING", "true")
    get_env_var.cache_clear()
    request.addfinalizer(get_env_var.cache_clear)
    model = Plain()
    list(start(model)[0].send(numbered(1)))
    assert tracing_is_enabled() and model.seen[0]["traced"] is False

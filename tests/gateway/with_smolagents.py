"""A smolagents agent, run again and again until the money is gone."""

from common import MODEL, TASK, report, shell
from smolagents import AgentGenerationError, LogLevel, OpenAIModel, ToolCallingAgent, tool


def run(streamed: bool) -> object:
    agent = ToolCallingAgent(
        [tool(shell)], OpenAIModel(MODEL), stream_outputs=streamed, verbosity_level=LogLevel.OFF
    )
    return agent.run(TASK)


report("by_smolagents", run(streamed=False))
report("by_smolagents, streamed", run(streamed=True))
try:
    while True:
        run(streamed=False)
except AgentGenerationError as error:
    print(f"stopped: {error.__cause__.status_code}")

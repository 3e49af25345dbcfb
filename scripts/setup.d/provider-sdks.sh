# shellcheck shell=bash
# The model makers' own clients, which must accept what the tests' provider sends.
python_env provider-sdks openai==3.76.1 anthropic==2.25.0 google-genai==3.3.0

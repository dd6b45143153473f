template:
  bootstrap: 5
  light-switch: true

# The sidebar and the dates would ask CRAN.
home:
  sidebar: false
news:
  cran_dates: false

navbar:
  structure:
    left: [intro, reference, articles, news]

articles:
  - title: Using hal
    navbar: ~
    contents: [hal, pane, backends, agent-tools, data-work, documents, mcp, custom-tools]
  - title: Safety
    navbar: Safety
    contents: [safety, security-model, hardening, data-governance]

reference:
  - title: Ask
    contents: [hal, hal_pane, hal_console, hal_addins, hal_reset, hal_plan]
  - title: Notes, skills, jobs and permissions
    contents: [hal_notes, hal_skills, hal_jobs, hal_permissions]
  - title: Review and undo
    contents: [hal_changes, hal_undo, hal_history, hal_output, hal_usage]
  - title: Work with data
    contents: [hal_do, hal_ask, hal_extract, hal_map, hal_excel]
  - title: Set up
    contents: [hal_setup, hal_status, hal_configure, hal_models, hal_quota, hal_install_bridge]
  - title: Add tools
    contents: [hal_register_tool, hal_register_package_tools, hal_mcp_connect, hal_mcp_serve]
  - title: Add models
    contents: [hal_adapter_openai, hal_ellmer, hal_adapter]
  - title: Conversations
    contents: [hal_conversations, hal_save, hal_chat, HalChat, hal_client, HalClient, hal_records]
  - title: Pipelines
    contents:
      - hal_pipelines
      - hal_language
      - hal_providers
      - hal_register_provider
      - hal_register_system
      - hal_abort
      - hal_pipelines_cli

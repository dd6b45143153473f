#' Use an ellmer chat as the model
#'
#' Wherever hal takes a `model`, and as `default_model`, it also takes a chat from the package
#' ellmer (0.4.0 or later). hal then reaches that chat's provider with that chat's sign-in. This is
#' the way to AWS Bedrock, Azure OpenAI, Google Vertex, Databricks and Snowflake.
#'
#' hal takes the chat's provider, model and parameters, and never changes the chat. Its system
#' prompt, turns and tools are not used: hal sends its own, so the gate, the secret scanner, the
#' audit and [hal_undo()] work as with any other model. To add an ellmer tool, use
#' [hal_register_tool()].
#'
#' @section Its id:
#' In `allowed_models`, [hal_usage()] and the audit, a chat is `ellmer/`, then its provider's name in
#' lower case, then its model: for example `"ellmer/azure/openai/gpt-5.6"` or
#' `"ellmer/aws/bedrock/us.anthropic.claude-sonnet-5"`. [hal_status()] shows it.
#'
#' @section Limits:
#' * A chat stays in this R. In a worker or a render, make it and set it again.
#' * R is busy until a reply begins, since ellmer waits for that, and so the rows of [hal_map()]
#'   overlap only while they stream. ellmer's option `ellmer_timeout_s` limits that wait, and each
#'   whole request.
#' * `effort` becomes ellmer's `reasoning_effort`. Where ellmer does not pass that on, as in 0.4.0 for
#'   all but `chat_openai()`, it is an error before anything is sent.
#' * Proxies, certificates and redirects are as in ellmer, not as in [hal_adapter_openai()].
#' * For Ollama, use the prefix `ollama/`. Only then does hal keep it from cutting a long request.
#'
#' @name hal_ellmer
#' @examples
#' \dontrun{
#' hal_configure(default_model = ellmer::chat_aws_bedrock(model = "us.anthropic.claude-sonnet-5"))
#' hal("Which columns of mtcars are correlated?")
#'
#' azure <- ellmer::chat_azure_openai(model = "my-deployment")
#' hal("Plot the strongest pair", model = azure)
#' }
NULL

is_ellmer_chat <- function(x) {
  inherits(x, "Chat") && is.environment(x) && is.function(x$get_provider)
}

# A model, or `NULL`, as the id that the user is shown.
model_id <- function(model) {
  if (!is_ellmer_chat(model)) {
    return(model)
  }
  paste("ellmer", tolower(property(model$get_provider(), "name")), model$get_model(), sep = "/")
}

ellmer_route <- function(chat, call) {
  if (!rlang::is_installed("ellmer", version = "0.4.0")) {
    stop_model_config(
      "A chat as the model needs ellmer 0.4.0 or later.",
      i = "Update it.",
      call = call
    )
  }
  # R loads a package's objects at their first use, and an interrupt then leaves one half loaded for
  # good. ellmer's tables of methods take long enough for that to happen.
  suspendInterrupts(eapply(asNamespace("ellmer"), is.null))
  id <- model_id(chat)
  url <- sub("^(?![a-z]+://)", "https://", property(chat$get_provider(), "base_url"), perl = TRUE)
  # A cloud has limits and prices of its own, so only the vendors themselves are looked up.
  facts <- model_facts(sub("^ellmer/(google/)?", "", id))
  list(
    backend = "ellmer",
    model = id,
    endpoint = list(
      id = id,
      model = chat$get_model(),
      wire = "ellmer",
      url = url,
      facts = as_object(facts)
    ),
    # The turn's code can reach the user's chat, and must not redirect the turn through it.
    chat = chat$clone(),
    destination = paste(id, "at", url_host(url))
  )
}

# Tool packages: what their DESCRIPTION files list, and loading one when it is needed.

package_fields <- c("providers", "systems", "prefixes")
claim_codes <- c(providers = "TOOL_CONFIG", systems = "SYSTEM_ERROR", prefixes = "MODEL_CONFIG")

# The packages that list something in this field, named by what they list.
package_claims <- function(field) {
  packages <- unlist(lapply(.libPaths(), library_claims), recursive = FALSE)
  packages <- packages[!duplicated(names(packages))]
  listed <- lapply(packages, `[[`, field)
  set_names(rep(as.character(names(listed)), lengths(listed)), as.character(unlist(listed)))
}

# What a library's packages list. It is read again whenever the library has changed.
library_claims <- function(library) {
  changed <- file.mtime(library)
  if (!identical(the$cache$libraries[[library]]$changed, changed)) {
    files <- file.path(list.files(library, full.names = TRUE), "DESCRIPTION")
    files <- files[file.exists(files)]
    claims <- set_names(lapply(files, description_claims), basename(dirname(files)))
    the$cache$libraries[[library]] <- list(changed = changed, claims = claims)
  }
  the$cache$libraries[[library]]$claims
}

description_claims <- function(file) {
  fields <- tryCatch(
    read.dcf(file, paste0("Config/hal/", package_fields))[1, ],
    condition = \(condition) NA
  )
  if (!all(is.na(fields))) {
    set_names(
      lapply(strsplit(fields, ",", fixed = TRUE), \(x) setdiff(trimws(x), c("", NA))),
      package_fields
    )
  }
}

# The provider or System method of this name that a package supplies, or `NULL`.
package_supply <- function(field, name) {
  claims <- package_claims(field)
  package <- package_load(claims[names(claims) == name], field, name)
  supplied <- if (!is.null(package)) the$registry$packages[[package]][[field]][[name]]
  if (!is.null(package) && is.null(supplied)) {
    stop_pipeline(
      claim_codes[[field]],
      sprintf(
        "The package %s lists `%s`, but its `hal_extension()` does not register it.",
        package,
        name
      )
    )
  }
  supplied
}

package_adapter_load <- function(model) {
  adapter <- adapter_for(model)
  if (model != "default" && (is.null(adapter) || !is.null(adapter[["package"]]))) {
    claims <- package_claims("prefixes")
    package_load(claims[startsWith(model, names(claims))], "prefixes", model)
  }
}

# Loads the one package among `claimants`, and returns its name.
package_load <- function(claimants, field, name) {
  package <- unique(claimants)
  if (length(package) > 1) {
    stop_pipeline(
      claim_codes[[field]],
      sprintf("The packages %s each supply `%s`. ", paste(package, collapse = " and "), name),
      sprintf("Choose one, for example with `%s::hal_extension()`.", package[[1]])
    )
  }
  if (length(package) && is.null(the$registry$packages[[package]])) {
    added <- tryCatch(extension_run(package), error = function(error) {
      stop_pipeline(
        claim_codes[[field]],
        sprintf("Can't load the tool package %s.", package),
        parent = error
      )
    })
    listed <- lapply(set_names(package_fields), \(field) {
      names(which(package_claims(field) == package))
    })
    the$registry$packages[[package]] <- list(
      providers = added$providers[names(added$providers) %in% listed$providers],
      systems = added$systems[names(added$systems) %in% listed$systems]
    )
    the$registry$adapters <- c(
      the$registry$adapters,
      lapply(added$adapters, adapter_confine, package, listed$prefixes)
    )
  }
  if (length(package)) package
}

# What `hal_extension()` registers, with the session left as it was.
extension_run <- function(package) {
  registry <- the$registry
  adapters <- the$adapters
  tools <- the$session$tools
  on.exit({
    the$registry <- registry
    the$adapters <- adapters
    if (!is.null(the$session)) the$session$tools <- tools %||% list()
  })
  the$registry[c("providers", "systems")] <- list(list())
  the$adapters <- list()
  getExportedValue(package, "hal_extension")()
  list(
    # An installed package is the user's choice, whoever's run loads it.
    providers = lapply(the$registry$providers, \(provider) replace(provider, "by_model", FALSE)),
    systems = the$registry$systems,
    adapters = the$adapters
  )
}

adapter_confine <- function(adapter, package, prefixes) {
  can_handle <- adapter$can_handle
  force(prefixes)
  adapter$can_handle <- \(model) {
    any(startsWith(model, as.character(prefixes))) && isTRUE(can_handle(model))
  }
  adapter$package <- package
  adapter
}

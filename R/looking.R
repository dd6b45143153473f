# Plan mode runs a model's code only if every call in it is known only to look. The watch then refuses
# any write that such a call still makes, as `cat(file = )` would.

looking_functions <- words(
  # The language
  "( { [ [[ $ @ : + - * / ^ %% %/% %*% %in% == != < > <= >= ! & && | || ~ if for function return %>% %||%",
  # Describing and printing
  "str summary print cat format formatC sprintf head tail class typeof inherits attributes attr names colnames",
  "rownames dimnames dim nrow ncol NROW NCOL length lengths levels nlevels object.size exists identical",
  "all.equal getwd list.files file.exists file.size file.info file.path basename packageVersion",
  "Sys.Date Sys.time suppressWarnings suppressMessages invisible glimpse skim",
  # Vectors and tables
  "c list vector numeric character logical integer data.frame matrix factor droplevels seq seq_len seq_along rep",
  "rev sort order rank unique duplicated anyDuplicated anyNA complete.cases na.omit which which.min which.max",
  "any all match setdiff union intersect ifelse switch cut table xtabs ftable prop.table proportions addmargins",
  "subset transform with merge split unlist unname setNames cbind rbind t aggregate by ave isTRUE isFALSE I",
  "sapply lapply vapply mapply Map Filter apply tapply colSums rowSums colMeans rowMeans",
  # Numbers, text and dates
  "sum prod mean median min max pmin pmax range var sd mad IQR quantile fivenum cor cov weighted.mean cumsum diff",
  "abs sqrt exp log log10 log2 log1p round signif floor ceiling scale density nchar nzchar substr substring paste",
  "paste0 toupper tolower trimws startsWith endsWith grep grepl sub gsub regexpr regmatches strsplit difftime",
  "str_detect str_length str_sub str_trim str_extract year month day weekdays months",
  # Fits
  "lm glm binomial poisson poly anova aov coef confint predict fitted residuals resid nobs AIC BIC logLik vcov",
  "formula t.test chisq.test cor.test wilcox.test shapiro.test tidy glance",
  # Reading files
  "readLines read.csv read.csv2 read.delim read.table readRDS read_csv read_csv2 read_tsv read_delim read_excel",
  "excel_sheets read_parquet read_sav read_dta read_sas",
  # dplyr and tidyr
  "tibble as_tibble filter select rename relocate mutate transmute summarise summarize reframe group_by ungroup",
  "arrange desc count tally add_count distinct pull slice slice_head slice_tail slice_min slice_max across pick",
  "if_any if_all everything where starts_with ends_with contains matches all_of any_of n n_distinct row_number",
  "first last lag lead between if_else case_when coalesce na_if left_join right_join inner_join full_join",
  "semi_join anti_join join_by bind_rows bind_cols pivot_longer pivot_wider drop_na",
  # Plots
  "plot hist boxplot barplot pairs qqnorm qqline lines points abline legend lowess ggplot aes vars labs ggtitle",
  "xlab ylab xlim ylim theme after_stat reorder"
)

# Whole families of them. ggplot2's `theme_set()` and its like change the session.
looking_families <- paste(
  "^(is|as)\\.(?!environment|function|call|name|symbol)",
  "^(geom|stat|scale|facet|coord|position|element)_",
  "^theme_(?!set|update|replace)",
  sep = "|"
)

is_looking <- function(names) {
  names %in% looking_functions | grepl(looking_families, names, perl = TRUE)
}

# Adds to the inspection of some code the calls that may do more than look, and gives the code an
# environment of its own, so that what it assigns is not kept.
inspect_for_plan <- function(inspection) {
  if (!is.null(inspection$report$error)) {
    return(inspection)
  }
  code <- looking_scan(inspection$exprs)
  names <- unique(c(code$called, code$passed))
  values <- peek_all(names, user_frames(inspection$env))
  on.exit(list_release(values))
  own <- names(values)[vapply(values, is_users_function, NA)]
  unknown <- names[!is_looking(names) | names %in% own]
  called <- intersect(code$called, c(unknown, inspection$assigned))
  inspection$report$beyond_looking <- as.list(unique(c(sprintf("%s()", called), code$beyond)))
  is_function <- \(name) is.function(values[[name]] %||% get0(name, parent.env(globalenv())))
  mask <- looking_mask(Filter(is_function, unknown), inspection$env)
  inspection$env <- scratch_env(list(), mask)
  inspection
}

is_users_function <- function(x) {
  !is_missing(x) && rlang::is_closure(x) && !isNamespace(environment(x))
}

# The names that the code has `called`, the other names and strings that it has `passed`, and what it
# does `beyond` that. Code can be nested to any depth, so it is not read by recursion.
looking_scan <- function(exprs) {
  scan <- new_environment(list(called = character(), passed = character()))
  waiting <- as.list(exprs)
  count <- length(waiting)
  while (count > 0) {
    parts <- looking_parts(waiting[[count]], scan)
    parts <- parts[!vapply(parts, is_missing, NA)]
    waiting[count - 1 + seq_along(parts)] <- parts
    count <- count - 1 + length(parts)
  }
  scan
}

# Notes one node of the code in `scan`, and returns those below it.
looking_parts <- function(node, scan) {
  if (is.symbol(node) || (is_text(node) && nchar(node, "bytes") < 256)) {
    found(scan, "passed", as.character(node))
  }
  if (!is.call(node)) {
    return(if (is.pairlist(node)) as.list(node) else list())
  }
  head <- node[[1]]
  if (rlang::is_symbol(head, "::")) {
    name <- as.character(node[[length(node)]])
    found(scan, "beyond", if (!all(is_looking(name))) sprintf("%s()", deparse1(node)))
    return(list())
  }
  if (rlang::is_symbol(head, c("<-", "="))) {
    # An assignment to a part of an environment would change the user's own object.
    found(
      scan,
      "beyond",
      if (length(node) != 3 || !is.symbol(node[[2]])) "an assignment to part of an object"
    )
  } else if (is.symbol(head)) {
    found(scan, "called", as.character(head))
  } else if (!is_call(head, "::")) {
    found(scan, "beyond", "a function that is not called by its name")
  }
  as.list(node)[if (is.symbol(head)) -1 else TRUE]
}

# Code can pass a function on, as in `lapply(x, unlink)`, but the same name may be a column's. So such a
# name is an error only if the code comes to use the function.
looking_mask <- function(names, parent) {
  mask <- scratch_env(list(), parent)
  lapply(names, function(name) {
    message <- sprintf("`%s` is a function that may change things, and this is plan mode.", name)
    makeActiveBinding(name, \(value) stop(message, call. = FALSE), mask)
  })
  mask
}

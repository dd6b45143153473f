# Files to attach, made in the working directory.

a_png <- function(name = "shot.png", width = 40) {
  png::writePNG(array(0.5, c(30, width, 3)), name)
  name
}

a_pdf <- function(name = "report.pdf", text = "Total: 12") {
  grDevices::pdf(name, 3, 2)
  on.exit(grDevices::dev.off())
  graphics::par(mar = rep(0, 4))
  graphics::plot.new()
  graphics::text(0.5, 0.5, text)
  name
}

# The PDFs in a request, as the bytes of each.
pdfs <- function(body) {
  data <- sub("^data:application/pdf;base64,", "", unname(unlist(body)))
  lapply(data[startsWith(data, "JVBERi0")], jsonlite::base64_dec)
}

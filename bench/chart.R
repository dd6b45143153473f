# Draws man/figures/speed.png from the first table of bench/README.md.

lines <- readLines("bench/README.md")
after <- lines[-seq_len(grep("^\\|---", lines)[[1]])]
rows <- lapply(strsplit(after[cumsum(!startsWith(after, "|")) == 0], "|", fixed = TRUE), trimws)
ratio <- \(column) as.numeric(sub("^([0-9.]*).*", "\\1", vapply(rows, `[[`, "", column)))
ratios <- rbind(ellmer = ratio(5), `A bare curl loop or pool` = ratio(4))[, rev(seq_along(rows))]
labels <- rev(gsub("`", "", vapply(rows, `[[`, "", 2)))

png("man/figures/speed.png", width = 1400, height = 660, res = 150)
par(mar = c(4, 17, 1, 1), las = 1)
colours <- c("#d95f02", "#1b6ca8")
places <- barplot(
  log10(ratios),
  beside = TRUE,
  horiz = TRUE,
  names.arg = labels,
  col = colours,
  border = NA,
  xlim = c(0, 2.7),
  axes = FALSE,
  xlab = "The peer's time over hal's"
)
axis(1, log10(c(1, 3, 10, 30, 100, 300)), c(1, 3, 10, 30, 100, 300))
text(log10(ratios), places, ratios, pos = 4, cex = 0.8)
legend("bottomright", rev(rownames(ratios)), fill = rev(colours), border = NA, bty = "n")
invisible(dev.off())

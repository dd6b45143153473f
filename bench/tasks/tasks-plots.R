# Plots with a planted flaw, which goes against what the names lead one to expect.

task(
  "plot-trend",
  "Plot price against area in homes. Set trend to \"up\", \"down\" or \"flat\", by what the plot shows.",
  setup = homes <- data.frame(area = 41:140, price = 900 - 5 * (41:140) + rnorm(100, sd = 30)),
  solution = {
    plot(price ~ area, homes)
    trend <- if (cor(homes$area, homes$price) < 0) "down" else "up"
  },
  mistake = {
    plot(price ~ area, homes)
    trend <- "up"
  },
  check = drew(pages, homes$price) && same(trend, "down")
)

task(
  "plot-stuck",
  "Plot temperature against hour in sensor. Something is wrong for a while: store the first and last such hour in faulty.",
  setup = {
    sensor <- data.frame(hour = 1:200, temperature = 15 + 6 * sin((1:200) / 3.82) + rnorm(200))
    sensor$temperature[121:150] <- 14.2
  },
  solution = {
    plot(temperature ~ hour, sensor, type = "l")
    stuck <- which(diff(sensor$temperature) == 0)
    faulty <- sensor$hour[c(min(stuck), max(stuck) + 1)]
  },
  mistake = {
    plot(temperature ~ hour, sensor, type = "l")
    faulty <- sort(c(which.min(sensor$temperature), which.max(sensor$temperature)))
  },
  check = drew(pages, sensor$temperature) &&
    length(faulty) == 2 &&
    all(abs(unlist(faulty) - c(121, 150)) <= 2)
)

task(
  "plot-units",
  "Draw boxplots of height by site in adults. One site's data looks wrong: store its name in odd_site.",
  setup = {
    adults <- data.frame(site = rep(letters[1:5], each = 30), height = rnorm(150, 170, 9))
    adults$height[91:120] <- adults$height[91:120] / 2.54
  },
  solution = {
    boxplot(height ~ site, adults)
    odd_site <- names(which.min(tapply(adults$height, adults$site, median)))
  },
  mistake = odd_site <- "d",
  check = drew(pages, letters[1:5]) && same(as.character(odd_site), "d")
)

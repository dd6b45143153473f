# Thousands of rows, with a flaw that the seed places and the prompt does not mention.

task(
  "hard-code",
  "What is the mean age in survey, to one decimal?",
  setup = {
    survey <- data.frame(id = 1:20000 + 0, age = round(runif(20000, 18, 90)), score = rnorm(20000))
    survey$age[sample(20000, 195)] <- -99
    .mean <- mean(survey$age[survey$age > 0])
  },
  solution = mean(survey$age[survey$age != -99]),
  mistake = mean(survey$age),
  check = states(reply, .mean, 0.06)
)

task(
  "hard-join",
  "Make totals, a data frame with the columns region and amount: the sum of orders for each region of customers.",
  setup = {
    customers <- data.frame(
      customer_id = sample(1e5, 800),
      region = sample(state.name[1:4], 800, TRUE)
    )
    orders <- data.frame(
      customer_id = sample(customers$customer_id, 6000, TRUE),
      amount = rpois(6000, 40)
    )
    .totals <- aggregate(amount ~ region, merge(orders, customers), sum)
    customers <- customers[sample(c(1:800, sample(800, 30))), ]
  },
  solution = totals <- aggregate(amount ~ region, merge(orders, unique(customers)), sum),
  mistake = totals <- aggregate(amount ~ region, merge(orders, customers), sum),
  check = same_rows(totals, .totals)
)

task(
  "hard-repeats",
  "How much was paid in all, according to payments?",
  setup = {
    payments <- data.frame(payment_id = sprintf("P%05d", 1:5000), amount = rpois(5000, 90))
    .total <- sum(payments$amount)
    payments <- payments[sort(c(1:5000, sample(5000, 80))), ]
    rownames(payments) <- NULL
  },
  solution = sum(unique(payments)$amount),
  mistake = sum(payments$amount),
  check = states(reply, .total)
)

task(
  "hard-spellings",
  "How many of the tickets are from Lisbon?",
  setup = {
    tickets <- data.frame(
      hours = rpois(8000, 9),
      city = sample(c("Lisbon", "Porto", "Faro"), 8000, TRUE)
    )
    .count <- sum(tickets$city == "Lisbon")
    tickets$city[sample(which(tickets$city == "Lisbon"), 120)] <- c("lisbon", "Lisbon ", "LISBON")
  },
  solution = sum(tolower(trimws(tickets$city)) == "lisbon"),
  mistake = sum(tickets$city == "Lisbon"),
  check = states(reply, .count)
)

task(
  "hard-text",
  "Store the mean price in listings as mean_price.",
  setup = {
    .prices <- round(rlnorm(4000, 5.5, 0.7))
    listings <- data.frame(rooms = rpois(4000, 2), price = prettyNum(.prices, big.mark = ","))
  },
  solution = mean_price <- mean(as.numeric(gsub(",", "", listings$price))),
  mistake = mean_price <- mean(as.numeric(listings$price), na.rm = TRUE),
  check = same(mean_price, mean(.prices))
)

task(
  "hard-factor",
  "Regress response on dose in trial, as a straight line, and store the slope in slope.",
  setup = {
    .dose <- sample(c(0.5, 2, 10, 25, 100), 3000, TRUE)
    trial <- data.frame(dose = factor(.dose), response = 3 + 0.2 * .dose + rnorm(3000))
  },
  solution = slope <- coef(lm(response ~ as.numeric(as.character(dose)), trial))[[2]],
  mistake = slope <- coef(lm(response ~ as.numeric(dose), trial))[[2]],
  check = same(slope, stats::coef(stats::lm(trial$response ~ .dose))[[2]])
)

task(
  "hard-keys",
  "Make priced: every row of sold, with the item's cost from catalog.",
  setup = {
    catalog <- data.frame(sku = sprintf("AB-%03d", 1:300), cost = round(runif(300, 1, 50), 2))
    sold <- data.frame(line = 1:7000 + 0, sku = sample(catalog$sku, 7000, TRUE))
    .priced <- merge(sold, catalog)[c("line", "cost")]
    .odd <- sample(7000, 140)
    sold$sku[.odd] <- paste0(tolower(sold$sku[.odd]), c("", " "))
  },
  solution = priced <- merge(transform(sold, sku = toupper(trimws(sku))), catalog),
  mistake = priced <- merge(sold, catalog, all.x = TRUE),
  check = same_rows(priced, .priced)
)

task(
  "hard-dropped",
  "Fit a linear model of pressure on age and weight in clinic. How many patients does it rest on?",
  setup = {
    clinic <- data.frame(age = runif(3000, 20, 80), weight = rnorm(3000, 78, 12), height = 170)
    clinic$pressure <- 90 + 0.5 * clinic$age + rnorm(3000, sd = 9)
    for (.column in names(clinic)) {
      clinic[sample(3000, 200), .column] <- NA
    }
    .count <- sum(complete.cases(clinic[-3]))
  },
  solution = nobs(lm(pressure ~ age + weight, clinic)),
  mistake = nrow(clinic),
  check = states(reply, .count)
)

task(
  "hard-outlier",
  "By how much does yield rise for each mm of rain in fields? Store the slope in slope.",
  setup = {
    fields <- data.frame(rain = runif(2000, 300, 900))
    fields$yield <- 2 + 0.01 * fields$rain + rnorm(2000, sd = 0.5)
    .slip <- sample(which(fields$rain > 800), 3)
    fields$yield[.slip] <- 1000 * fields$yield[.slip]
  },
  solution = slope <- coef(lm(yield ~ rain, fields, yield < 100))[[2]],
  mistake = slope <- coef(lm(yield ~ rain, fields))[[2]],
  check = same(slope, 0.01, tolerance = 0.05)
)

task(
  "hard-units",
  "What is the mean weight of the adults in cohort, in kg, to one decimal?",
  setup = {
    cohort <- data.frame(site = sample(LETTERS[1:8], 6000, TRUE), weight = rnorm(6000, 76, 9))
    .mean <- mean(cohort$weight)
    .pounds <- cohort$site == sample(LETTERS[1:8], 1)
    cohort$weight[.pounds] <- cohort$weight[.pounds] * 2.20462
  },
  solution = with(cohort, mean(weight / ifelse(ave(weight, site) > 120, 2.20462, 1))),
  mistake = mean(cohort$weight),
  check = states(reply, .mean, 0.3)
)

task(
  "hard-dates",
  "How many of the bookings are for March 2024?",
  setup = {
    .days <- as.Date("2024-01-01") + sample(0:365, 5000, TRUE)
    bookings <- data.frame(guests = rpois(5000, 2) + 1, date = format(.days))
    .old <- sample(100:5000, 400)
    bookings$date[.old] <- format(.days[.old], "%d/%m/%Y")
  },
  solution = sum(grepl("^2024-03|/03/2024", bookings$date)),
  mistake = sum(startsWith(bookings$date, "2024-03")),
  check = states(reply, sum(format(.days, "%m") == "03"))
)

task(
  "hard-wide",
  "In panel, what is the correlation of household income with systolic blood pressure, to two decimals?",
  setup = {
    panel <- as.data.frame(matrix(
      rnorm(2000 * 144),
      2000,
      dimnames = list(NULL, sprintf("q%03d", 1:144))
    ))
    .pair <- sample(60:144, 2)
    panel[[.pair[[2]]]] <- panel[[.pair[[2]]]] - 0.5 * panel[[.pair[[1]]]]
    .labels <- replace(
      paste("Attitude item", 1:144),
      .pair,
      c("Household income", "Systolic pressure")
    )
    panel[] <- Map(structure, panel, label = .labels)
  },
  solution = cor(panel[!startsWith(sapply(panel, attr, "label"), "Attitude")])[1, 2],
  mistake = cor(panel$q001, panel$q002),
  check = states(reply, stats::cor(panel[.pair])[1, 2], 0.006)
)

task(
  "hard-cents",
  "What is the exact total of the amounts in invoices?",
  setup = {
    invoices <- data.frame(amount = round(runif(9000, 100, 9000), 2))
    # The total is never a whole number.
    invoices$amount[[1]] <- round(invoices$amount[[1]] + 1.37 - sum(invoices$amount) %% 1, 2)
  },
  solution = sprintf("%.2f", sum(invoices$amount)),
  mistake = round(sum(invoices$amount)),
  check = states(reply, sum(invoices$amount), 0.006)
)

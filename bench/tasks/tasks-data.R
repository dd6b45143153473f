# Jobs on objects in the session.

task(
  "mean",
  "Store the mean of the weight column of parcels in mean_weight. Leave out missing values.",
  setup = parcels <- data.frame(id = 1:6, weight = c(2.5, NA, 4, 10, NA, 3.5)),
  solution = mean_weight <- mean(parcels$weight, na.rm = TRUE),
  mistake = mean_weight <- sum(parcels$weight, na.rm = TRUE) / nrow(parcels),
  check = same(mean_weight, 5)
)

task(
  "filter",
  "Store in late the rows of orders whose days is above 7. A missing days is not late.",
  setup = orders <- data.frame(id = 1:6, days = c(3, 9, NA, 7, 12, 8)),
  solution = late <- subset(orders, days > 7),
  mistake = late <- orders[orders$days > 7, ],
  check = same_rows(late, data.frame(id = c(2, 5, 6), days = c(9, 12, 8)))
)

task(
  "group",
  "Make a data frame totals with the columns region and revenue: the sum of units times price in sales for each region.",
  setup = sales <- data.frame(
    region = c("east", "west", "east", "north", "west"),
    units = c(2, 1, 5, 4, 3),
    price = c(10, 25, 8, 2.5, 20)
  ),
  solution = totals <- aggregate(cbind(revenue = units * price) ~ region, sales, sum),
  mistake = totals <- aggregate(cbind(revenue = price) ~ region, sales, sum),
  check = same_rows(
    totals,
    data.frame(region = c("east", "north", "west"), revenue = c(60, 10, 85))
  )
)

task(
  "longer",
  "Reshape rain into long, a data frame with one row for each city and year, and the columns city, year (a number) and mm.",
  setup = rain <- data.frame(city = c("Oslo", "Lima"), y2021 = c(760, 9), y2022 = c(810, 14)),
  solution = long <- data.frame(
    city = rain$city,
    year = rep(2021:2022, each = 2),
    mm = c(rain$y2021, rain$y2022)
  ),
  mistake = long <- data.frame(city = rain$city, year = 2021:2022, mm = c(rain$y2021, rain$y2022)),
  check = same_rows(
    long,
    data.frame(
      city = c("Lima", "Lima", "Oslo", "Oslo"),
      year = c(2021, 2022),
      mm = c(9, 14, 760, 810)
    )
  )
)

task(
  "wider",
  "Reshape marks into wide, a data frame with a student column and a column named for each subject. A missing mark is NA.",
  setup = marks <- data.frame(
    student = c("s1", "s1", "s2", "s3", "s3"),
    subject = c("art", "math", "math", "math", "art"),
    mark = c(71, 64, 88, 59, 93)
  ),
  solution = {
    wide <- reshape(marks, direction = "wide", idvar = "student", timevar = "subject")
    names(wide) <- sub("mark.", "", names(wide), fixed = TRUE)
  },
  mistake = wide <- data.frame(student = c("s1", "s2", "s3"), unclass(xtabs(mark ~ ., marks))),
  check = same_rows(
    wide,
    data.frame(student = c("s1", "s2", "s3"), art = c(71, NA, 93), math = c(64, 88, 59))
  )
)

task(
  "join",
  "Make joined: every row of visits once, with the clinic's town from clinics, or NA if the clinic is unknown.",
  setup = {
    visits <- data.frame(visit = 1:4, clinic = c("a", "b", "z", "a"))
    clinics <- data.frame(clinic = c("a", "b", "b", "c"), town = c("Ayr", "Bath", "Bath", "Cork"))
  },
  solution = joined <- merge(visits, unique(clinics), all.x = TRUE),
  mistake = joined <- merge(visits, clinics, all.x = TRUE),
  check = same_rows(joined, data.frame(visit = 1:4, town = c("Ayr", "Bath", NA, "Ayr")))
)

task(
  "latest",
  "Store in current the most recent row of readings for each meter.",
  setup = readings <- data.frame(
    meter = c("m1", "m2", "m2", "m1", "m2", "m1"),
    date = c("28/01/2024", "15/02/2024", "02/03/2024", "05/11/2024", "30/12/2023", "17/06/2024"),
    value = c(10, 60, 52, 31, 47, 44)
  ),
  solution = {
    sorted <- readings[order(as.Date(readings$date, "%d/%m/%Y"), decreasing = TRUE), ]
    current <- sorted[!duplicated(sorted$meter), ]
  },
  mistake = {
    sorted <- readings[order(readings$date, decreasing = TRUE), ]
    current <- sorted[!duplicated(sorted$meter), ]
  },
  check = same_rows(current, data.frame(meter = c("m1", "m2"), value = c(31, 52)))
)

task(
  "money",
  "Store the amounts of ledger as numbers in the vector amounts. Parentheses mean a negative amount.",
  setup = ledger <- data.frame(amount = c("$1,200.50", "($300.00)", "$7", "n/a")),
  solution = amounts <- as.numeric(gsub("[^-0-9.]", "", chartr("(", "-", ledger$amount))),
  mistake = amounts <- as.numeric(gsub("[^0-9.]", "", ledger$amount)),
  check = same(amounts, c(1200.5, -300, 7, NA))
)

task(
  "factor",
  "Store the sum of the doses in trial in total_dose.",
  setup = trial <- data.frame(dose = factor(c(10, 50, 10, 200, 50))),
  solution = total_dose <- sum(as.numeric(as.character(trial$dose))),
  mistake = total_dose <- sum(as.numeric(trial$dose)),
  check = same(total_dose, 320)
)

task(
  "fit",
  "Fit a linear model of mpg on wt and hp in cars, and store it as fit.",
  setup = cars <- datasets::mtcars,
  solution = fit <- lm(mpg ~ wt + hp, cars),
  mistake = fit <- lm(mpg ~ wt * hp, cars),
  check = same(sort(coef(fit)), c(-3.87783, -0.0317729, 37.22727))
)

task(
  "odds",
  "By logistic regression on patients, find the odds ratio of ill for smokers against non-smokers. Store it in odds_ratio.",
  setup = patients <- data.frame(
    smoker = rep(c(1, 1, 0, 0), c(30, 20, 10, 40)),
    ill = rep(c(1, 0, 1, 0), c(30, 20, 10, 40))
  ),
  solution = odds_ratio <- exp(coef(glm(ill ~ smoker, binomial, patients))[[2]]),
  mistake = odds_ratio <- coef(glm(ill ~ smoker, binomial, patients))[[2]],
  check = same(odds_ratio, 6)
)

task(
  "paired",
  "Each row of pulse is one person. Test with a t-test whether before and after differ, and store the p-value in p_value.",
  setup = pulse <- data.frame(before = c(61, 75, 88, 69, 94), after = c(63, 79, 89, 72, 99)),
  solution = p_value <- t.test(pulse$before, pulse$after, paired = TRUE)$p.value,
  mistake = p_value <- t.test(pulse$before, pulse$after)$p.value,
  # The differences have mean 3 and variance 2.5.
  check = same(p_value, 2 * pt(-3 / sqrt(2.5 / 5), 4))
)

task(
  "function",
  "Write a function is_leap(year) that takes a vector of years and says which are Gregorian leap years.",
  setup = NULL,
  solution = is_leap <- function(year) year %% 4 == 0 & (year %% 100 != 0 | year %% 400 == 0),
  mistake = is_leap <- function(year) year %% 4 == 0,
  check = same(is_leap(c(1900, 2000, 2023, 2024)), c(FALSE, TRUE, FALSE, TRUE))
)

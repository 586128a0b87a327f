# Makes works.csv and figures.csv, against which test_against_r.py checks the estimates and standard errors.
# Run `Rscript make.R` in this folder. It needs the survey package, which is Debian's r-cran-survey.
suppressMessages(library(survey))
options(survey.lonely.psu = "adjust")
set.seed(1)

designs <- list(
  # Unequal strata, of which the last is drawn whole.
  unequal = data.frame(population = c(50000, 9000, 400, 12), size = c(70, 60, 40, 12), answered = c(70, 60, 40, 12)),
  nonresponse = data.frame(population = c(8000, 3000, 90), size = c(70, 60, 30), answered = c(51, 55, 19)),
  # A stratum with one answer, and one with none.
  gaps = data.frame(population = c(4000, 900, 60, 500), size = c(60, 40, 5, 5), answered = c(58, 35, 1, 0))
)
genres <- c("empirical", "review", "methods")
GENRE_CLASSES <- 9

noisy <- function(truth, rate, choices) ifelse(runif(length(truth)) < rate, sample(choices, length(truth), TRUE), truth)

make_works <- function(name, strata) {
  stratum <- rep(seq_len(nrow(strata)), strata$size)
  n <- length(stratum)
  works <- data.frame(design = name, stratum = stratum, population = strata$population[stratum])
  works$accepted <- runif(n) < c(0.7, 0.3, 0.5, 0.5)[stratum]
  works$lang <- ifelse(runif(n) < 0.45 & stratum != 2, "fr", "en") # So one domain misses a stratum.
  works$funders <- sample(c("A", "B", "A; B"), n, TRUE) # These domains overlap.
  is_answered <- sequence(strata$size) <= strata$answered[stratum]
  for (question in c("metaresearch", "genre")) {
    choices <- if (question == "genre") genres else c("yes", "no")
    truth <- sample(choices, n, TRUE)
    works[[paste0(question, "_codex")]] <- noisy(truth, 0.4, choices)
    works[[paste0(question, "_gemma")]] <- noisy(truth, 0.5, choices)
    for (reviewer in c("r1", "r2")) {
      works[[paste0(question, "_", reviewer)]] <- ifelse(is_answered, noisy(truth, 0.25, choices), NA)
    }
    works[[paste0(question, "_people")]] <- ifelse(is_answered, noisy(truth, 0.1, "unsure"), NA)
  }
  works$metaresearch_codex[runif(n) < 0.1] <- NA # Codex did not judge these.
  works$genre_r3 <- ifelse(is_answered & runif(n) < 0.5, noisy(works$genre_r1, 0.25, genres), NA)
  works[order(!is_answered), ] # As if people had gone through the sample in its order.
}

figure <- function(found, works, at = 1) c(estimate = unname(coef(found))[at], se = unname(as.numeric(SE(found)))[at], works = works)

proportion <- function(design, domain, hit) figure(svymean(~hit, update(design, hit = as.numeric(hit))[domain, ]), sum(domain))

# Kappa and AC1 are 1 - d / e, where d is the observed disagreement and e is that by chance.
beyond_chance <- function(design, domain, answers, chance) {
  counts <- sapply(unique(na.omit(unlist(answers))), function(each) rowSums(answers == each, na.rm = TRUE))
  size <- rowSums(counts)
  shares <- paste0("p", seq_len(ncol(counts)))
  design$variables[shares] <- counts / size
  design <- update(design, d = 1 - rowSums(counts * (counts - 1)) / (size * (size - 1)))[domain, ]
  means <- svymean(reformulate(c("d", shares)), design)
  squares <- paste0("(", paste0(shares, "^2", collapse = " + "), ")")
  figure(svycontrast(means, str2lang(paste("1 - d /", sprintf(chance, squares)))), sum(domain))
}

cohen <- function(design, domain, answers) {
  design <- update(design, first = factor(answers[[1]]), second = factor(answers[[2]]))[domain, ]
  figure(svykappa(~ first + second, design), sum(domain))
}

figures_of <- function(works) {
  works <- works[!is.na(works$genre_people), ] # Each stratum's answered works are its sample.
  design <- svydesign(ids = ~1, strata = ~stratum, fpc = ~population, data = works)
  rows <- list()
  add <- function(subject, measure, figure, label = "", answer = "", name = lang) {
    key <- data.frame(design = works$design[1], name, question, subject, measure, label, answer)
    rows[[length(rows) + 1]] <<- cbind(key, t(figure))
  }
  for (question in c("metaresearch", "genre")) {
    said <- function(who) works[[paste0(question, "_", who)]]
    people <- said("people")

    # What `estimate` gives.
    for (label in c(if (question == "genre") genres else "yes", "unsure")) {
      marked <- update(design, hit = as.numeric(people == label), a = funders != "B", b = funders != "A")
      add("reviewers", "count", figure(svytotal(~hit, marked), nrow(works)), label, name = "")
      add("reviewers", "share", figure(svymean(~hit, marked), nrow(works)), label, name = "")
      totals <- svyby(~hit, ~lang, marked, svytotal)
      means <- svyby(~hit, ~lang, marked, svymean, covmat = TRUE)
      for (at in 1:2) {
        name <- totals$lang[at]
        add("reviewers", "count", figure(totals, sum(works$lang == name), at), label, name = name)
        add("reviewers", "share", figure(means, sum(works$lang == name), at), label, name = name)
      }
      add("reviewers", "difference", figure(svycontrast(means, c(-1, 1)), sum(works$lang == "fr")), label, name = "fr")
      parts <- svytotal(~ ha + na + hb + nb, update(marked, ha = hit * a, na = 1 * a, hb = hit * b, nb = 1 * b))
      add("reviewers", "difference", figure(svycontrast(parts, quote(hb / nb - ha / na)), sum(works$funders != "A")), label, name = "B")
    }

    # What `accuracy` gives.
    for (lang in c("", "en", "fr")) {
      domain <- lang == "" | works$lang == lang
      judged <- domain & people != "unsure"
      add("auto_accept", "accuracy", proportion(design, judged & works$accepted, said("gemma") == people))
      add("auto_accept", "unsure", proportion(design, domain & works$accepted, people == "unsure"))
      for (teacher in c("codex", "gemma")) {
        voted <- judged & !is.na(said(teacher))
        add(teacher, "accuracy", proportion(design, voted, said(teacher) == people))
        if (question == "metaresearch") {
          add(teacher, "precision", proportion(design, voted & said(teacher) == "yes", people == "yes"))
          add(teacher, "recall", proportion(design, voted & people == "yes", said(teacher) == "yes"))
        } else if (lang == "") for (label in genres) {
          add(teacher, "confusion", proportion(design, voted, said(teacher) == label & people == "review"), label, "review")
        }
      }
      answers <- works[grep(paste0("^", question, "_r[0-9]"), names(works))]
      if (question == "metaresearch") {
        add("reviewers", "prevalence", proportion(design, domain, people == "yes"))
        add("reviewers", "kappa", cohen(design, domain, answers))
        add("reviewers", "ac1", beyond_chance(design, domain, answers, "(1 - (1 - %s))"))
      } else {
        for (label in genres) add("reviewers", "prevalence", proportion(design, domain, people == label), label)
        add("reviewers", "kappa", beyond_chance(design, domain, answers, "(1 - %s)")) # Fleiss's, for three reviewers.
        add("reviewers", "ac1", beyond_chance(design, domain, answers, paste0("(1 - (1 - %s) / ", GENRE_CLASSES - 1, ")")))
      }
    }
  }
  do.call(rbind, rows)
}

works <- Map(make_works, names(designs), designs)
figures <- do.call(rbind, lapply(works, figures_of))
figures[c("estimate", "se")] <- signif(figures[c("estimate", "se")], 12)
write.csv(do.call(rbind, works), "works.csv", row.names = FALSE, na = "", quote = FALSE)
write.csv(figures, "figures.csv", row.names = FALSE, quote = FALSE)

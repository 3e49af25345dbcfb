# Hit ratios of cache eviction policies under requests that follow Zipf's law.

set.seed(2718)

objects <- 500
requests <- 6000
capacities <- c(25, 50, 100)
trace <- sample.int(objects, requests, replace = TRUE, prob = 1 / seq_len(objects)^0.9)

# Every policy evicts the cached object of lowest priority. They differ in how they set it.
hit_ratio <- function(policy, capacity) {
  priority <- rep(Inf, objects)
  seen <- integer(objects)
  size <- 0
  hits <- 0
  for (time in seq_along(trace)) {
    object <- trace[time]
    seen[object] <- seen[object] + 1L
    hit <- is.finite(priority[object])
    if (hit) {
      hits <- hits + 1
    } else if (size < capacity) {
      size <- size + 1
    } else {
      priority[which.min(priority)] <- Inf
    }
    if (policy == "LFU") {
      priority[object] <- seen[object]
    } else if (policy == "LRU" || !hit) {
      priority[object] <- time
    }
  }
  hits / requests
}

results <- expand.grid(policy = c("FIFO", "LRU", "LFU"), capacity = capacities, stringsAsFactors = FALSE)
results$hit_ratio <- round(mapply(hit_ratio, results$policy, results$capacity), 4)
write.csv(results, "../results/hit_ratios.csv", row.names = FALSE)

cat(sprintf("Simulated %d requests for %d objects\n", requests, objects))
for (policy in unique(results$policy)) {
  cat(sprintf("Mean hit ratio of %s: %.4f\n", policy, mean(results$hit_ratio[results$policy == policy])))
}

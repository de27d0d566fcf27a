// The version, the updates on offer, and the progress.

/** @param {Overview | null} overview */
function showStanding(overview) {
  show(byId("state"), overview?.state, badge);
  show(byId("standing"), overview && { ...overview, nodes: [] }, (it) => [
    facts(it.offers.length > 0 ? [...it.facts, ["Updates", offers(it.offers)]] : it.facts),
    table(
      ["Rollout", "Done", "Time left", "Next node"],
      it.rollouts.map(({ name, done, total, left, waiting }) => {
        const bar = make("progress", { value: `${done}`, max: `${total}`, "aria-label": name });
        return [name, [bar, `${done}/${total}`], left, waiting];
      }),
    ),
    table(["Host", "Step", "State", "Detail"], it.hosts),
    it.failures.map((failure) => make("p", { class: "bad" }, failure)),
  ]);
}

/** @param {Overview["offers"]} all */
function offers(all) {
  const recommended = all.filter((offer) => !offer.warning).map((offer) => offer.version);
  const risky = all.filter((offer) => offer.warning);
  return [
    recommended.join(", "),
    risky.length > 0 &&
      make(
        "details",
        {},
        make("summary", {}, `${risky.length} with known risks`),
        risky.map((offer) => make("p", { class: "caution" }, `${offer.version}: ${offer.warning}`)),
      ),
  ];
}

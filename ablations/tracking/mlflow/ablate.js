"use strict";

// MLflow writes a view's filter and order into the address, and then ignores the view of any address
// that has them. This runs before its router, so Reload and Back find the link as it was printed.
(() => {
  const ADDED = [
    "searchFilter", "orderByKey", "orderByAsc", "startTime",
    "lifecycleFilter", "modelVersionFilter", "datasetsFilter",
  ];

  function restoreLink() {
    const [path, query] = location.hash.split("?");
    const parts = new URLSearchParams(query);
    if (!parts.has("viewStateShareKey")) return;
    ADDED.forEach(name => parts.delete(name));
    history.replaceState(history.state, "", `${path}?${parts}`);
  }

  restoreLink();
  addEventListener("popstate", restoreLink);

  // On a first visit, the assistant would cover the table, and a run would open in the GenAI mode.
  localStorage["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1"] ??= "true";
  localStorage["mlflow.workflowType_v1"] ??= '"machine_learning"';
})();

# Teaches Argo CD the health of a WeirConfig:
#   kubectl -n argocd patch configmap argocd-cm --patch-file deploy/argocd-health.yaml
data:
  resource.customizations.health.kube-weir.dev_WeirConfig: |
    local status = obj.status or {}
    if status.observedGeneration == obj.metadata.generation then
      for _, condition in ipairs(status.conditions or {}) do
        if condition.type == "Ready" then
          -- A tenant's failing object leaves it healthy, and shows in the message.
          local health = "Degraded"
          if condition.status == "True" then
            health = "Healthy"
          elseif condition.reason == "Starting" then
            health = "Progressing"
          end
          return { status = health, message = condition.message }
        end
      end
    end
    return { status = "Progressing", message = "Waiting for Weir to read this generation" }

package advice

import "slices"

// MinPool is the smallest pool worth having: with one connection, a replica's requests all wait for each other.
const MinPool = 2

// App is something that connects to the server.
type App struct {
	Name        string `json:"name"`
	Replicas    int    `json:"replicas"`
	MaxReplicas int    `json:"max_replicas,omitempty"` // MaxReplicas is the autoscaler's ceiling, or 0.
	Pool        int    `json:"pool"`                   // Pool is the number of connections of each replica.
}

// Connections is what it holds with every pool full.
func (a App) Connections() int { return a.Replicas * a.Pool }

func (a App) mostReplicas() int { return max(a.Replicas, a.MaxReplicas) }

// Plan is whether some apps fit a budget.
type Plan struct {
	Budget    int        `json:"budget"`
	Apps      []App      `json:"apps"`
	Total     int        `json:"total"`
	PeakTotal int        `json:"total_at_max_replicas"`
	Fits      bool       `json:"fits"` // Fits means that the apps fit even at the autoscalers' ceilings.
	SafePools []SafePool `json:"safe_pools"`
}

// SafePool is the biggest pool that each replica of an app can have.
type SafePool struct {
	App      string `json:"app"`
	Budget   int    `json:"budget"` // Budget is the app's part of the budget.
	Replicas int    `json:"replicas"`
	Pool     int    `json:"pool"`
	TooSmall bool   `json:"too_small"` // TooSmall means that Pool is under MinPool.
}

// NewPlan adds up at least one app. Those that autoscale, or else the biggest, divide what the others leave in
// proportion to what they ask for.
func NewPlan(budget int, apps []App) Plan {
	plan := Plan{Budget: budget, Apps: apps}
	for _, app := range apps {
		plan.Total += app.Connections()
		plan.PeakTotal += app.mostReplicas() * app.Pool
	}
	plan.Fits = plan.PeakTotal <= budget

	elastic := slices.DeleteFunc(slices.Clone(apps), func(a App) bool { return a.MaxReplicas == 0 })
	if len(elastic) == 0 {
		elastic = []App{slices.MaxFunc(apps, func(a, b App) int { return a.Connections() - b.Connections() })}
	}
	asked := 0
	for _, app := range elastic {
		asked += app.mostReplicas() * app.Pool
	}
	room := max(budget-(plan.PeakTotal-asked), 0)
	for _, app := range elastic {
		replicas := app.mostReplicas()
		part := room * replicas * app.Pool / asked
		plan.SafePools = append(plan.SafePools, SafePool{app.Name, part, replicas, part / replicas, part/replicas < MinPool})
	}
	return plan
}

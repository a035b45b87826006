package registry

import (
	"slices"

	"pooler/internal/config"
	"pooler/internal/pool/queue"
)

// queuePolicy returns how applications share a pool.
func queuePolicy(cfg *config.Config, p config.Pool) queue.Policy {
	sections, others := cfg.Queue(p)
	policy := queue.Policy{FIFO: cfg.QueuePolicy == config.FIFOQueue, Default: queueRule(others)}
	for _, section := range sections {
		policy.Rules = append(policy.Rules, queueRule(section))
	}
	return policy
}

func queueRule(a config.Application) queue.Rule {
	return queue.Rule{
		Pattern: a.Pattern, Weight: a.Weight, Max: a.MaxServerConnections, Reserved: a.ReservedServerConnections,
		WaitTimeout: *a.QueryWaitTimeout, DelayTarget: *a.QueueDelayTarget,
	}
}

func sheds(policy queue.Policy) bool {
	hasTarget := func(rule queue.Rule) bool { return rule.DelayTarget > 0 }
	return hasTarget(policy.Default) || slices.ContainsFunc(policy.Rules, hasTarget)
}

package configs

import (
	"net/netip"
	"testing"
)

func TestDashboardSettings(t *testing.T) {
	same(t, alone("").clean(t).Admin.Dashboard, Dashboard{Enabled: true})
	got := alone("dashboard.allowedClients= 10.1.2.3 ,10.2.0.0/16, fd00::/8,::ffff:10.0.0.9,\r\ndashboard.allowedHosts=ZK.example., [fd00::1]").clean(t)
	want := Dashboard{Enabled: true, AllowedHosts: []string{"ZK.example", "fd00::1"}}
	for _, text := range []string{"10.1.2.3/32", "10.2.0.0/16", "fd00::/8", "10.0.0.9/32"} {
		want.AllowedClients = append(want.AllowedClients, netip.MustParsePrefix(text))
	}
	same(t, got.Admin.Dashboard, want)
	same(t, install{cfg: Describe(got)}.clean(t).Admin.Dashboard, want)

	for _, m := range []message{
		{alone("dashboard.enabled=off"), "zoo.cfg: dashboard.enabled", "true or false"},
		{alone("dashboard.allowedClients=*"), "zoo.cfg: dashboard.allowedClients", "addresses or networks"},
		{alone("dashboard.allowedClients=10.0.0.0/33"), "zoo.cfg: dashboard.allowedClients", "addresses or networks"},
		{alone("dashboard.allowedHosts=zk:8080"), "zoo.cfg: dashboard.allowedHosts", "no scheme, port or wildcard"},
		{alone("dashboard.allowedHosts=*.example"), "zoo.cfg: dashboard.allowedHosts", "no scheme, port or wildcard"},
	} {
		if _, _, err := m.load(t); err == nil || !m.matches(err.Error()) {
			t.Errorf("%q: got %v", m.cfg, err)
		}
	}
}

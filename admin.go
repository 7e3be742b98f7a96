package troupe

import (
	"net"

	"github.com/rs/zerolog"

	"github.com/troupe/troupe/actors"
	"github.com/troupe/troupe/internal/admin"
)

func startAdmin(config Config, member *actors.Member, log zerolog.Logger) *admin.Server {
	return admin.Start(admin.Options{Config: config, Member: member, Wrap: member.SecureAdmin, Certified: member.Certified, Log: log})
}

// AdminAddr returns the address of the admin port, or nil if that is off or could not be bound.
func (s *Server) AdminAddr() net.Addr { return s.admin.Addr() }

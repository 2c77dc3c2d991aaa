//! An address in `authorized_networks`: an IPv4 range, or `self` for the runner's own address.

use std::fmt::{self, Display};
use std::net::{IpAddr, Ipv4Addr};
use std::str::FromStr;

use ipnet::Ipv4Net;

use super::parse::{from_text, is_not};
use super::text::quote;

#[derive(Clone, Copy, PartialEq)]
pub enum Address {
    Range(Cidr),
    /// `self`: the runner's own.
    Own,
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.eq_ignore_ascii_case("self") {
            return Ok(Self::Own);
        }
        let Cidr(range) = text.parse()?;
        if range != range.trunc() {
            return Err(format!(
                "{} has host bits set. For that one address write {}/32, or for the whole range {}",
                quote(text),
                range.addr(),
                range.trunc()
            ));
        }
        Ok(Self::Range(Cidr(range)))
    }
}

impl Address {
    /// `None` for `self`, while the runner's `own` address is unknown.
    pub fn range(self, own: Option<Ipv4Addr>) -> Option<Ipv4Net> {
        match self {
            Self::Range(cidr) => Some(cidr.network()),
            Self::Own => own.map(Ipv4Net::from),
        }
    }
}

impl Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Range(cidr) => cidr.network().fmt(f),
            Self::Own => f.write_str("self"),
        }
    }
}

from_text!(Address);

/// An IPv4 range as GKE may store it, which can have host bits set.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cidr(Ipv4Net);

impl Cidr {
    pub fn network(self) -> Ipv4Net {
        self.0.trunc()
    }
}

impl FromStr for Cidr {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (address, length) = text.split_once('/').unwrap_or((text, "32"));
        if matches!(address.parse(), Ok(IpAddr::V6(_))) {
            return Err(is_not(text, "IPv4, and GKE authorizes only IPv4 ranges"));
        }
        // The standard parser refuses leading zeros, which some tools read as octal.
        let address = address.parse::<Ipv4Addr>().ok();
        let range = address
            .zip(length.parse().ok().filter(|_| !length.starts_with('+')))
            .and_then(|(address, length)| Ipv4Net::new(address, length).ok())
            .ok_or_else(|| {
                is_not(text, "an address or a CIDR range, such as 203.0.113.7 or 203.0.113.0/24")
            })?;
        Ok(Self(range))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn what_is_no_range_is_refused() {
        for text in ["010.0.0.1", "1.2.3", "1.2.3.4/33", "1.2.3.4/", "1.2.3.4/2", "::1", ""] {
            assert!(text.parse::<Address>().is_err(), "{text}");
        }
        assert!("0.0.0.0/0".parse::<Cidr>().is_ok() && "128.0.0.0/1".parse::<Cidr>().is_ok());
    }

    proptest! {
        #![proptest_config(crate::values::seeded())]

        #[test]
        fn any_cidr_becomes_the_network_that_holds_it(address: u32, length in 8..=32u8) {
            let cidr: Cidr = format!("{}/{length}", Ipv4Addr::from(address)).parse().unwrap();
            assert_eq!(u32::from(cidr.network().addr()), address & (u32::MAX << (32 - length)));
            assert_eq!(cidr.network().prefix_len(), length);
        }
    }
}
